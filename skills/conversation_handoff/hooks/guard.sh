# Run the guard with the first Python that can, or say that there is none.
# A name that is missing, too old or a stand-in for Microsoft's Store fails without reading the input.
hooks=${0%/*}
for python in python3 python py; do
    "$python" -S "$hooks/../scripts/cache_guard.py" "$@" 2>/dev/null && exit 0
done
cat >/dev/null  # an agent takes input that was not read for a failure
cat "$hooks/no_python.json"
