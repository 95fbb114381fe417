# shellcheck shell=bash
# Bash completion for everbloom. Commands and options are read from --help, so they are never stale.

# Offers each line of standard input that starts with $1, quoted for the shell.
_everbloom_offer() {
    local choice quoted
    while IFS= read -r choice; do
        printf -v quoted %q "$choice"
        if [[ $1 == [\"\']* ]]; then
            # Inside open quotes, readline adds the closing one. Skip what it could not hold.
            [[ $choice == "${1:1}"* && $choice != *[\"\'\\\$\`!]* ]] && COMPREPLY+=("$choice")
        elif [[ $quoted == "$1"* || $choice == "$1"* ]]; then
            COMPREPLY+=("$quoted")
        fi
    done
}

_everbloom_names() {
    "$@" list --json 2>/dev/null | sed -n '/^    "name": "/{s///; s/",$//; s/\\\(.\)/\1/g; p}'
}

_everbloom() {
    local cur prev words cword split
    _init_completion -s -n : || return
    local tool=("${words[0]/#\~\//$HOME/}") operands=() store='' word i
    local valued=' --store --mark --every --buffer --threads --capacity --error-rate --kind --ttl --seed '
    valued+='--key --field --column --json-key --format --delimiter --comment --when-full '
    valued+='--port --bind --socket --tls-cert --tls-key --sync-every --max-clients --max-request '
    valued+='--max-open --max-output --max-filter --max-size --at-least --from '
    for ((i = 1; i < cword; i++)); do
        word=${words[i]}
        [[ $word == --store ]] && store=${words[i + 1]}
        [[ $word == --store=* ]] && store=${word#*=}
        if [[ $valued == *" $word "* ]]; then
            ((i++))
        elif [[ $word != -?* ]]; then
            operands+=("$word")
        fi
    done
    store=${store#[\"\']} store=${store%[\"\']} store=${store//\\ / }
    [[ $store ]] && tool+=(--store "${store/#\~\//$HOME/}")

    case $prev in
    --store) _filedir -d ;;
    --socket | --tls-cert | --tls-key) _filedir ;;
    --kind)
        _everbloom_offer "$cur" < <(printf '%s\n' fixed growing dynamic counting expiring static)
        ;;
    --capacity) _everbloom_offer "$cur" <<<auto ;;
    --when-full) _everbloom_offer "$cur" < <(printf '%s\n' warn fail) ;;
    --format) _everbloom_offer "$cur" < <(printf '%s\n' csv tsv blocklist) ;;
    --from)
        _everbloom_offer "$cur" < <(printf '%s\n' pybloom redisbloom guava guava-long guava-int \
            go-bloom dcso)
        ;;
    --seed) _everbloom_offer "$cur" <<<random ;;
    esac
    [[ $split == true || $valued == *" $prev "* ]] && return

    local command=("${operands[@]:0:1}")
    [[ ${operands[0]-} == allow ]] && command=("${operands[@]:0:2}")
    local position=$((${#operands[@]} - ${#command[@]} + 1))
    if [[ $cur == -* ]]; then
        _everbloom_offer "$cur" < <("${tool[0]}" "${command[@]}" --help 2>/dev/null |
            sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p' | sort -u)
        return
    fi
    case "${command[*]}:$position" in
    :* | help:1)
        _everbloom_offer "$cur" < <("${tool[0]}" --help |
            sed -n 's/^  \([a-z][a-z]*\) .*/\1/p' | uniq)
        ;;
    allow:*)
        _everbloom_offer "$cur" < <("${tool[0]}" --help | sed -n 's/^  allow \([a-z]*\) .*/\1/p')
        ;;
    mirror:1) _filedir -d ;;
    plan:* | create:* | list:* | repair:* | metrics:* | serve:* | mirror:*) ;;
    *:1 | rename:2 | merge:*) _everbloom_offer "$cur" < <(_everbloom_names "${tool[@]}") ;;
    add:* | build:* | check:* | count:* | dedup:* | remove:*) _filedir ;;
    'allow add':* | 'allow remove':* | export:2 | import:2) _filedir ;;
    esac
}

complete -F _everbloom everbloom
