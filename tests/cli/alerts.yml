# For `promtool test rules`: when each alert begins and ends. alerts.sh adds real stores' metrics.
rule_files: [everbloom-alerts.yml]
evaluation_interval: 1m
tests:
  - name: metrics that stop
    interval: 1m
    input_series:
      - {series: 'everbloom_readable{filter="f"}', values: 1x4 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: EverbloomNoFilters}
      - eval_time: 15m
        alertname: EverbloomNoFilters
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The store is empty or missing, or its metrics are not collected.
              description: >-
                Check the store's path and mount. If it was lost, restore it before programs create
                empty filters in its place.

  - name: unclean until it is recovered, and not for its mirror
    interval: 1m
    input_series:
      - {series: 'everbloom_unclean{filter="f"}', values: 0 1 0}
      - {series: 'everbloom_unclean{filter="f",mirror="/copy"}', values: 1 1 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: EverbloomUnclean}
      - eval_time: 1m
        alertname: EverbloomUnclean
        exp_alerts:
          - exp_labels: {severity: critical, filter: f}
            exp_annotations:
              summary: Filter f may lack keys that were added after its last sync.
              description: >-
                Add those keys again, then run `everbloom sync --recovered` on the filter.
                `everbloom info` shows when it was last synced, and any position saved with --mark.
      - {eval_time: 2m, alertname: EverbloomUnclean}

  - name: one alert for a mirror whose passes stop, and none for an idle store
    interval: 1m
    input_series:
      - {series: 'everbloom_last_sync_timestamp_seconds{filter="f"}', values: 0x70}
      - {series: 'everbloom_last_sync_timestamp_seconds{filter="f",mirror="/live"}', values: 0+60x70}
      - {series: 'everbloom_last_sync_timestamp_seconds{filter="f",mirror="/old"}', values: 0x70}
      - {series: 'everbloom_last_sync_timestamp_seconds{filter="g",mirror="/old"}', values: 0x70}
    alert_rule_test:
      - {eval_time: 60m, alertname: EverbloomMirrorStale}
      - eval_time: 61m
        alertname: EverbloomMirrorStale
        exp_alerts:
          - exp_labels: {severity: warning, mirror: /old}
            exp_annotations:
              summary: The mirror in /old was last updated over an hour ago.
              description: Run `everbloom mirror` by hand, and read its error.

  - name: a rebuild is due at 10,000 added keys and 2% of the list
    interval: 1m
    input_series:
      - {series: 'everbloom_added_keys{filter="large"}', values: 19999 20000}
      - {series: 'everbloom_capacity_keys{filter="large"}', values: 1000000x1}
      - {series: 'everbloom_added_keys{filter="small"}', values: 9999x1}
      - {series: 'everbloom_capacity_keys{filter="small"}', values: 100x1}
    alert_rule_test:
      - {eval_time: 0m, alertname: EverbloomRebuildDue}
      - eval_time: 1m
        alertname: EverbloomRebuildDue
        exp_alerts:
          - exp_labels: {severity: info, filter: large}
            exp_annotations:
              summary: Static filter large has had many adds since its build.
              description: >-
                Added keys take more memory and slow down checks. Run `everbloom build --replace`
                with a list that includes them.
