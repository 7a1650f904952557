#compdef jailctl
# The candidates come from jailctl itself.
local -a answer
answer=(${(f)"$(${${(Q)words[1]}/#\~\//$HOME/} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
case $answer[1] in
:files) _files ;;
:folders)
    compset -P '--*='
    _files -/
    ;;
*)
    answer=(${answer/$'\t'/:})
    _describe jailctl answer
    ;;
esac
