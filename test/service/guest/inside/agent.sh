#!/usr/bin/env bash
# Runs the scripts that the host sends down the second serial line, and answers with their status and output.
exec 3<>/dev/ttyS1
stty raw -echo <&3
echo 'answer 0' >&3
while read -r script <&3; do
  bash -eo pipefail -c "source /usr/local/lib/guest/words.sh; $(base64 -d <<<"$script")" </dev/null &>/run/answer 3>&-
  printf '\nanswer %d %s\n' "$?" "$(base64 -w0 /run/answer)" >&3
done
