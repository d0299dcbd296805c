# Asks every process to end, and waits up to two seconds until only init's two and this are left.

kill -s TERM -- -1 2>/dev/null || true
tries=100
while set -- /proc/[0-9]* && [ $# -gt 3 ] && [ $((tries -= 1)) -gt 0 ]; do
    sleep 0.02
done
