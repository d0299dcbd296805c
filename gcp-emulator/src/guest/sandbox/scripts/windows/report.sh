#!/bin/sh
# shutdown, GCESysprep, net and winrm. Process 1's stdout carries the words to the emulator.

echo "windows $(printf '%s\0' "${0##*/}" "$@" | base64 --wrap=0)" >/proc/1/fd/1
