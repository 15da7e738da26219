#!/bin/sh
# Reviews the files that it is given, with five agents at a time. Then it runs the tests.
set -e
printf '%s\0' "$@" | xargs -0 -P 5 -I FILE \
    tasks agent --key FILE --schema review.schema.json "Review FILE for bugs." >reviews.jsonl
tasks step --key tests -- make test
