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
    local alert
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
            echo "    - {labels: '{alertname=\"Everbloom${alert%:*}\",filter=\"${alert#*:}\"}', value: 1}"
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
    { everbloom metrics && everbloom --store copy metrics; } >samples
    fires NearCapacity:nearly OverCapacity:{over,swamped} ErrorRateHigh:swamped RebuildDue:outdated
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
