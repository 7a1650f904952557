# The candidates come from jailctl itself.
function __jailctl_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer (jailctl __complete $words[2..] "$typed" 2>/dev/null)
    switch "$answer[1]"
        case :files
            __fish_complete_path "$typed"
        case :folders
            __fish_complete_directories "$typed"
        case '*'
            string join \n -- $answer
    end
end
complete -c jailctl -f -a '(__jailctl_complete)'
