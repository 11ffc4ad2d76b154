# Runs one boot of the node, from outside it: boot.sh FOLDER CGROUP...
#
# Standard input is a pipe from the test, and the node ends when that closes. This script outlives the test, however the
# test ends, and removes the cgroups. Standard output is the guardian's pipe, so the folder stays until then.
state=$1
shift
exec 3>&1 >&2

boot() {
    for group; do
        mkdir "$group"
        for file in cpuset.cpus cpuset.mems; do
            if [ -e "$group/$file" ]; then cat "$group/../$file" >"$group/$file"; fi
        done
        # Or the whole cluster would weigh as much as one process.
        if [ -e "$group/cpu.shares" ]; then echo 4096 >"$group/cpu.shares"; fi
        # This must come before the cgroup namespace is made.
        echo 0 >"$group/cgroup.procs"
    done
    echo "$BASHPID" >"$state/unshare.pid"
    exec unshare --net --mount --pid --uts --ipc --cgroup --propagation=private --fork --kill-child --mount-proc \
        bash "$state/init.sh" "$state"
}
(set -e; boot "$@") 3>&-

# A cgroup is busy until the kernel has finished with the last process in it.
for group; do
    for _ in $(seq 300); do
        if [ ! -e "$group" ] || find "$group" -depth -type d -exec rmdir {} + 2>/dev/null; then break; fi
        sleep 0.1
    done
done
