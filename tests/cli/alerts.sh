#!/bin/bash
# The Prometheus alert rules, against made-up series and against the metrics of real stores.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

rules=$top_srcdir/tools/everbloom/everbloom-alerts.yml

need_promtool() {
    command -v promtool >/dev/null || skip 'promtool is missing'
    cp "$rules" .
}

# fires ALERT:FILTER...: these, and no others, fire after 20 minutes of what the file `samples` holds.
fires() {
    local alert labels
    {
        echo 'rule_files: [everbloom-alerts.yml]'
        echo 'tests:'
        echo '- interval: 1m'
        echo '  input_series:'
        awk '!/^#/ { printf "  - {series: \047%s\047, values: %.12fx20}\n", $1, $2 }' samples
        echo '  promql_expr_test:'
        echo '  - expr: count by (alertname, filter) (ALERTS{alertstate="firing"})'
        echo '    eval_time: 20m'
        echo '    exp_samples:'
        for alert; do
            labels="alertname=\"Everbloom${alert%:*}\""
            [[ $alert == *: ]] || labels+=",filter=\"${alert#*:}\""
            echo "    - {labels: '{$labels}', value: 1}"
        done
    } >test.yml
    promtool test rules test.yml
}

test_the_rules_are_valid() {
    need_promtool
    promtool check rules --lint-fatal everbloom-alerts.yml
}

test_alerts_begin_and_end() {
    need_promtool
    cp "$top_srcdir/tests/cli/alerts.yml" .
    promtool test rules alerts.yml
}

test_only_filters_in_trouble_raise_alerts() {
    need_promtool
    local name
    for name in roomy nearly over swamped; do
        everbloom create "$name" --capacity 1000
    done
    seq 800 | everbloom add roomy
    seq 950 | everbloom add nearly
    seq 1010 | everbloom add over
    seq 3000 | everbloom add swamped
    everbloom create grown --kind growing --capacity 1000
    seq 5000 | everbloom add grown
    seq 1000 | everbloom build built
    seq 1000 | everbloom build outdated
    seq 2000 13000 | everbloom add outdated
    everbloom mirror copy
    everbloom --store other add nearly --create --capacity 9000 --key 1
    for name in store copy other; do
        everbloom --store "$name" metrics --store-label
    done >samples
    fires NearCapacity:nearly OverCapacity:{over,swamped} ErrorRateHigh:swamped RebuildDue:outdated
}

test_filters_that_make_room_are_never_near_capacity() {
    need_promtool
    everbloom create growing --kind growing --capacity 1000
    everbloom create auto --ttl 1h --capacity auto
    everbloom create grown --capacity 1000
    everbloom create expiring --ttl 1h --capacity 1000
    local name
    for name in growing grown expiring; do
        seq 950 | everbloom add "$name"
    done
    everbloom grow grown
    seq 95000 | everbloom add auto
    seq 1000 | everbloom build static
    everbloom build empty
    everbloom add static --key more
    everbloom metrics >samples
    fires NearCapacity:expiring
    equal "$(sed -n 's/^everbloom_capacity_keys{filter="\(.*\)"}/\1/p' samples | xargs)" \
        'empty 0 expiring 1000 static 1000'
}

# promtool's clock starts at 0, so the samples' times are moved back by the time of the last pass.
test_a_mirror_of_every_kind_is_stale_only_once_its_passes_stop() {
    need_promtool
    seq 1000 | everbloom build static
    seq 1000 | everbloom build extended
    everbloom create fixed --capacity 1000
    everbloom create grown --capacity 1000
    everbloom create counting --kind counting --capacity 1000
    everbloom create expiring --ttl 1h
    everbloom create auto --ttl 1h --capacity auto --refresh
    everbloom grow grown
    local name began
    for name in extended fixed grown growing counting expiring auto; do
        everbloom add "$name" --create --key a
    done
    everbloom mirror copy
    sleep 0.05
    began=$EPOCHREALTIME
    sleep 0.02
    everbloom mirror copy
    everbloom --store copy metrics >all
    equal "$(grep -c '^everbloom_last_sync' all)" 8
    passed_at() {
        awk -v began="$began" -v at="$1" \
            '/^everbloom_last_sync/ { $2 = sprintf("%.3f", $2 - began + at) } 1' all >samples
    }
    passed_at -2400 # just an hour before the rules are looked at
    fires
    passed_at -2500
    fires MirrorStale:
}

test_damage_and_its_repair_raise_alerts() {
    need_promtool
    everbloom add lost --create --key a
    rm store/*.seg
    everbloom metrics >samples
    fires Unreadable:lost

    everbloom drop lost
    everbloom add rebuilt --create --key a
    rm store/catalog.mdb
    everbloom repair
    everbloom metrics >samples
    fires Unclean:rebuilt
}

test_the_manual_has_a_remedy_for_each_alert() {
    equal "$(sed -n 's/^| .\(Everbloom[A-Za-z]*\).*/\1/p' "$top_srcdir/docs/operations.md")" \
        "$(sed -n 's/.*- alert: //p' "$rules")"
}

run_tests
