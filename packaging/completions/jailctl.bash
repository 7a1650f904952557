# shellcheck shell=bash
# The candidates come from jailctl itself.
_jailctl() {
    local words answer word
    # Not COMP_WORDS, which is also split at = and :
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
    [[ ${COMP_LINE:COMP_POINT-1:1} != [[:space:]] ]] || words+=("")
    mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
    COMPREPLY=()
    case ${answer[0]-} in
    :files) compopt -o default ;;
    :folders) compopt -o dirnames ;;
    *)
        local kept=${words[-1]%"$2"}
        for word in "${answer[@]%%$'\t'*}"; do
            COMPREPLY+=("${word#"$kept"}")
        done
        ;;
    esac
}
complete -F _jailctl jailctl
