#!/bin/sh
# Runs one step: step.sh LOG MARK COMMAND...
# When a step fails, act drops the output that it has not read yet, which is the part that says why.
# So a failing step ends only once act's log shows the last thing that it printed.
log=$1 mark=$2$$.
shift 2
[ -e "$RUNNER_TEMP/${SLIPWAY_LENT_LIBRARIES##*/}" ] || ln -s "$SLIPWAY_LENT_LIBRARIES" "$RUNNER_TEMP/"
unset SLIPWAY_LENT_LIBRARIES
"$@" < /dev/null && exit 0
status=$?
echo "$mark"
tries=200
until grep -qF "$mark" "$log" || [ $((tries -= 1)) = 0 ]; do sleep 0.05; done
exit $status
