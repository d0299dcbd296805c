#!/bin/sh
# Stands in for the metadata server's guest attributes, and leaves all else to the real curl.
# Process 1's stdout carries a new value to the emulator, which restores the files at each boot.

prefix=http://metadata.google.internal/computeMetadata/v1/instance/guest-attributes/
path= method=GET data= flavor= previous=
for argument; do
    case $previous in
        -X | --request) method=$argument ;;
        -d | --data | --data-binary) data=$argument ;;
        -H | --header) if [ "$argument" = 'Metadata-Flavor: Google' ]; then flavor=yes; fi ;;
    esac
    case $argument in "$prefix"*) path=${argument#"$prefix"} ;; esac
    previous=$argument
done
[ -n "$path" ] || exec /usr/bin/curl "$@"

refuse() {
    echo "curl: (22) The requested URL returned error: $1" >&2
    exit 22
}

[ -n "$flavor" ] || refuse 403
case $path in *[!a-zA-Z0-9_/-]* | */*/* | /* | */) refuse 400 ;; */*) ;; *) refuse 400 ;; esac
file=/run/guest-attributes/$path
case $method in
    GET) cat "$file" 2>/dev/null || refuse 404 ;;
    PUT)
        mkdir -p "${file%/*}"
        case $data in @*) cat -- "${data#@}" ;; *) printf %s "$data" ;; esac >"$file"
        echo "attribute $path $(base64 --wrap=0 "$file")" >/proc/1/fd/1
        ;;
    *) refuse 405 ;;
esac
