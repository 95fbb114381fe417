#!/bin/bash
# --help, the man page, the docs and the bash completion must tell one story.
# shellcheck source=tests/cli/lib.sh
source "${top_srcdir:?}/tests/cli/lib.sh"

commands() {
    everbloom --help | sed -n 's/^  \([a-z]\+\( [a-z]\+\)\?\)  .*/\1/p' | sort
}

# Every option in the help of a command, or of the tool, with its placeholder if it has one.
options_of() {
    everbloom "$@" --help | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\( [A-Z]\+\)\?\) .*/\2/p' | sort
}

all_options() {
    local words
    {
        options_of
        commands | while read -ra words; do options_of "${words[@]}"; done
    } | sort -u
}

# The tag of each paragraph in the man page, as plain text.
man_tags() {
    sed -n '/^\.TP/{n; s/^\.B[IR]\? //; s/\\-/-/g; s/"//g; s/  */ /g; s/^-. , //; p}' \
        "$top_srcdir/tools/everbloom/everbloom.1"
}

test_the_man_page_matches_help() {
    (($(commands | wc -l) >= 20 && $(all_options | wc -l) >= 20))
    diff <(commands) <(man_tags | grep -o '^[a-z]\+\( [a-z]\+\)\?' | sort)
    diff <(all_options) <(man_tags | grep '^--' | sort)
}

test_help_fits_80_columns() {
    local words
    everbloom --help >overview
    commands | while read -ra words; do everbloom "${words[@]}" --help; done >all
    (($(grep -c '^Usage:' all) >= 20))
    equal "$(awk 'length > 80' overview all)" ''
}

test_the_docs_match_help() {
    local page=$top_srcdir/docs/cli.md command
    diff <(all_options | cut -d ' ' -f 1) \
        <(grep -ohP '`\K--[a-z][a-z-]*' "$top_srcdir"/docs/{cli,filters,input,server}.md | sort -u)
    while read -r command; do
        grep -q "^| \`${command}[ \`]" "$page" || die "docs/cli.md lacks $command"
    done < <(commands)
}

# offers LINE: what the tab key offers at the end of that command line, sorted.
offers() (
    set +eEu
    trap - ERR
    # shellcheck source=/dev/null
    source /usr/share/bash-completion/bash_completion
    # shellcheck source=/dev/null
    source "$top_srcdir/tools/everbloom/everbloom.bash"
    read -ra COMP_WORDS <<<"everbloom $1"
    [[ $1 == *' ' || -z $1 ]] && COMP_WORDS+=('')
    COMP_LINE="everbloom $1" COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _everbloom 2>/dev/null
    ((${#COMPREPLY[@]} == 0)) || printf '%s\n' "${COMPREPLY[@]}" | sort
)

need_completion() {
    [[ -r /usr/share/bash-completion/bash_completion ]] || skip 'bash-completion is missing'
}

test_completion_matches_help() {
    need_completion
    everbloom create zebra
    diff <(offers '') <(commands | cut -d ' ' -f 1 | uniq)
    diff <(offers 'allow ') <(commands | sed -n 's/^allow //p')
    local words option placeholder wanted
    while read -ra words; do
        diff <(offers "${words[*]} --") <(options_of "${words[@]}" | cut -d ' ' -f 1)
        wanted=$(everbloom "${words[@]}" --help | sed -n '1s/.*\(NAME\|OLD\|DEST\).*/zebra/p')
        [[ ${words[0]} == create ]] && wanted=''
        equal "${words[*]}: $(offers "${words[*]} z")" "${words[*]}: $wanted"
    done < <(commands)
    # An option's value is not an operand.
    while read -r option placeholder; do
        equal "$option $(offers "info $option ${placeholder:+store }z")" "$option zebra"
    done < <(all_options)
}

test_completion_quotes_filter_names() {
    need_completion
    # shellcheck disable=SC2016
    everbloom --store other create 'a "b" $(touch ran)'
    everbloom --store other create plain
    # shellcheck disable=SC2016
    equal "$(offers '--store other check ')" 'a\ \"b\"\ \$\(touch\ ran\)'$'\nplain'
    [[ ! -e ran ]]
    equal "$(offers 'create f --kind c')" counting
    touch keys.txt
    equal "$(offers 'add plain k')" keys.txt
}

run_tests
