# omp's reaper. It reads `+ ID` and `- ID` until omp is gone, then ends the sessions that are left.
trap '' HUP INT QUIT TERM
live=' '
while read -r change id; do
  case $change$live in
    +*) live="$live$id " ;;
    -*" $id "*) live="${live%% $id *} ${live#* $id }" ;;
  esac
done
[ "$live" = ' ' ] && exit

signal() {
  missed=1 ids=
  for id in $live; do
    ids="${ids:+$ids|}$id"
    kill -s "$1" -- "-$id" && missed=0
  done
  # Programs such as `timeout` move to a group of their own.
  for stat in $(grep -lE "\) [^Z] [0-9]+ [0-9]+ ($ids) " /proc/[0-9]*/stat); do
    id=${stat#/proc/}
    kill -s "$1" "${id%/stat}" && missed=0
  done
  return $missed
}
signal TERM || exit
sleep 0.3
signal KILL
