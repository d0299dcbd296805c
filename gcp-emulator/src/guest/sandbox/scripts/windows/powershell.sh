#!/bin/bash
# Starts pwsh, always with the profile that makes it look like Windows.

options=()
while (($#)); do
    case ${1,,} in
        -nop*) shift ;;
        -f | -file)
            file=${2//\\//}
            set -- -File "${file/#[cC]:/\/c}" "${@:3}"
            break
            ;;
        -ex* | -ep | -in* | -o* | -w* | -e | -ec | -en*) options+=("${@:1:2}"); shift; shift ;;
        -c | -command) break ;;
        -*) options+=("$1"); shift ;;
        # Windows PowerShell takes bare words for a command, and pwsh for a file.
        *) set -- -Command "$@"; break ;;
    esac
done

export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_EnableDiagnostics=0 TERM=dumb NO_COLOR=1
export POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off POWERSHELL_DIAGNOSTICS_OPTOUT=1
exec /opt/windows/pwsh/pwsh "${options[@]}" "$@"
