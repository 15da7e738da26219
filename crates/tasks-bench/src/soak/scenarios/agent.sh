#!/usr/bin/env bash
# An ACP agent. If its prompt is "edit", it edits a file in its folder.
while read -r request; do
    [[ $request =~ \"id\":([0-9]+|\"[^\"]*\") ]] || continue
    id=${BASH_REMATCH[1]}
    case $request in
    *'"initialize"'*) result='{"protocolVersion":1}' ;;
    *'"session/new"'*) result='{"sessionId":"1"}' ;;
    *) result='{"stopReason":"end_turn"}' ;;
    esac
    [[ $request == *'"text":"edit"'* ]] && echo edited >tracked.txt
    echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done
