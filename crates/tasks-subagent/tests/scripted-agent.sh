#!/bin/bash
# An ACP agent for tests. Each prompt is run as shell text, with the functions below, and may hold
# no double quote or backslash. `$1` is run before anything is read.

send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { send "\"id\":$id,\"result\":$1"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{\"sessionUpdate\":\"$1\",$2}}"; }
text() { printf '"content":{"type":"text","text":"%s"}' "$*"; }
say() { update agent_message_chunk "$(text "$@")"; }
think() { update agent_thought_chunk "$(text "$@")"; }
refuse() { send "\"id\":$id,\"error\":{\"code\":-32000,\"message\":\"$*\"}"; }

# tool TITLE STATUS RESULT
tool() {
    update tool_call "\"toolCallId\":\"t\",\"title\":\"$1\""
    update tool_call_update "\"toolCallId\":\"t\",\"status\":\"$2\",\"content\":[{\"type\":\"content\",$(text "$3")}]"
}

# progress TITLE OUTPUT: updates a tool call that goes on.
progress() { update tool_call_update "\"toolCallId\":\"t\",\"title\":\"$1\",\"content\":[{\"type\":\"content\",$(text "$2")}]"; }

# numbers MEMBER COUNT: updates a tool call, with that many numbers in that member.
numbers() { update tool_call_update "\"toolCallId\":\"t\",\"$1\":{\"all\":[$(seq -f %.0f "$2" | paste -sd, -)]}"; }

# long_reply COUNT: ends the turn, with that many numbers in a member that the protocol lacks.
long_reply() { reply "{\"stopReason\":\"end_turn\",\"all\":[$(seq -f %.0f "$1" | paste -sd, -)]}"; }

# ask TITLE KIND...: offers options of these kinds, and says which was chosen.
ask() {
    local title=$1 options= kind answer
    shift
    for kind; do options+=",{\"optionId\":\"$kind\",\"name\":\"$kind\",\"kind\":\"$kind\"}"; done
    send "\"id\":\"ask\",\"method\":\"session/request_permission\",\"params\":{\"sessionId\":\"s\",\"toolCall\":{\"toolCallId\":\"t\",\"title\":\"$title\"},\"options\":[${options#,}]}"
    read -r answer
    [[ $answer =~ \"optionId\":\"([a-z_]+) || $answer =~ \"outcome\":\"([a-z]+) ]]
    say "${BASH_REMATCH[1]}"
}

# Calls a method that the client did not offer, and says the error code.
read_file() {
    local answer
    send '"id":7,"method":"fs/read_text_file","params":{"sessionId":"s","path":"/a"}'
    read -r answer
    [[ $answer =~ \"code\":(-[0-9]+) ]] && say "${BASH_REMATCH[1]}"
}

# Blocks until the turn is cancelled.
await_cancel() {
    local message
    read -r message && [[ $message == *session/cancel* ]] && stop_reason=cancelled
}

# nest PROMPT: starts a subagent through its own `tasks mcp`, and appends the result to `nested`.
nest() {
    local result
    coproc "$TASKS" mcp
    {
        send '"id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"nest","version":"1"}}'
        send '"method":"notifications/initialized"'
        send "\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"start_task\",\"arguments\":{\"prompt\":\"$1\",\"yield_ms\":0}}"
    } >&"${COPROC[1]}"
    read -r result <&"${COPROC[0]}" && read -r result <&"${COPROC[0]}"
    echo "$result" >>nested
}

# Answers the prompt in `$line`.
turn() { [[ $line =~ \"text\":\"([^\"]*)\" ]] && eval "${BASH_REMATCH[1]%\\n}"; }

version=1
eval "$1"
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] && id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*) reply "{\"protocolVersion\":$version}" ;;
    *'"session/new"'*) reply '{"sessionId":"s"}' ;;
    *'"session/prompt"'*)
        stop_reason=end_turn
        turn
        reply "{\"stopReason\":\"$stop_reason\"}"
        ;;
    esac
done
