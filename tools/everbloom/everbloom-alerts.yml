# Prometheus alert rules for the gauges of `everbloom metrics`. Name this file in rule_files.
# The remedies are in full under "Monitoring" in operations.md.
#
# A mirror's samples have the label `mirror`. They repeat their source's counts, so most rules
# leave them out.
groups:
  - name: everbloom
    rules:
      # With several machines, copy this rule for each, with its `instance` in the selector.
      - alert: EverbloomNoFilters
        expr: absent(everbloom_readable)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: The store is empty or missing, or its metrics are not collected.
          description: >-
            Check the store's path and mount. If it was lost, restore it before programs create
            empty filters in its place.

      - alert: EverbloomUnreadable
        expr: everbloom_readable == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            Filter {{ $labels.filter }} cannot be read. It may be damaged, or its permissions may be
            wrong.
          description: Run `everbloom info` on the filter to see the cause.

      # A mirror's copy is unclean whenever its source has a writer.
      - alert: EverbloomUnclean
        expr: everbloom_unclean{mirror=""} == 1
        labels:
          severity: critical
        annotations:
          summary: Filter {{ $labels.filter }} may lack keys that were added after its last sync.
          description: >-
            Add those keys again, then run `everbloom sync --recovered` on the filter. `everbloom
            info` shows when it was last synced, and any position saved with --mark.

      # A static filter is built exactly full, and one that makes room by itself has no capacity.
      - alert: EverbloomNearCapacity
        expr: everbloom_keys{mirror=""} / everbloom_capacity_keys >= 0.9 < 1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: Filter {{ $labels.filter }} is nearly full.
          description: >-
            If it is a fixed filter, run `everbloom grow` on it now, before its error rate rises.
            Otherwise plan to replace it with a larger one.

      - alert: EverbloomOverCapacity
        expr: everbloom_over_capacity{mirror=""} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Filter {{ $labels.filter }} holds more keys than it was sized for.
          description: >-
            No key is lost, but false positives are rising. If it is a fixed filter, run `everbloom
            grow` on it. Otherwise replace it with a larger one.

      - alert: EverbloomErrorRateHigh
        expr: everbloom_error_rate{mirror=""} > 2 * everbloom_target_error_rate
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Filter {{ $labels.filter }} gives over twice the false positives asked for.
          description: >-
            Make a larger filter, add all the keys to it, and swap it in with `everbloom rename
            --replace`.

      # When `everbloom info` advises it too. A static filter's capacity is the size of its list.
      - alert: EverbloomRebuildDue
        expr: >-
          everbloom_added_keys{mirror=""} >= 10000
          and everbloom_added_keys >= everbloom_capacity_keys / 50
        labels:
          severity: info
        annotations:
          summary: Static filter {{ $labels.filter }} has had many adds since its build.
          description: >-
            Added keys take more memory and slow down checks. Run `everbloom build --replace` with a
            list that includes them.

      # Raise the hour if passes, or runs of `everbloom metrics`, are further apart.
      - alert: EverbloomMirrorStale
        expr: time() - min without (filter) (everbloom_last_sync_timestamp_seconds{mirror!=""}) > 3600
        labels:
          severity: warning
        annotations:
          summary: The mirror in {{ $labels.mirror }} was last updated over an hour ago.
          description: Run `everbloom mirror` by hand, and read its error.
