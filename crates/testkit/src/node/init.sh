# Process 1 of the node: init.sh FOLDER. Bash reaps the orphans that containerd's shims leave.
#
# It reads `start NAME PROGRAM ARGUMENT...` and `stop NAME`, with tabs between the words. When its input closes it exits,
# and the kernel kills everything inside.
set -eu
state=$1

# What follows would harm the machine if it ran anywhere else.
[ "$$" = 1 ]
[ "$(ip -o link | cut -d: -f2 | tr -d ' ')" = lo ]
[ "$(cut -d: -f3 /proc/self/cgroup | sort -u)" = / ]

# With `bind`, a remount changes this view alone. Without it, it would change the machine's file system.
read_only() { mount -o remount,bind,ro "$1"; }

mount --bind "$state" "$state"
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
# The kubelet and the CNI plugins have fixed paths under these.
mount --bind "$state/lib" /var/lib
mount --bind "$state/log" /var/log
mount --bind /dev/null /dev/kmsg
read_only /

# Only the network's settings are ours. The kubelet insists on these values, so it is shown files that have them.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
read_only /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=/run/${setting//\//-}
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
done

# Each hierarchy now shows only our subtree.
umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for option in $(cut -d: -f2 /proc/self/cgroup); do
    mkdir "/sys/fs/cgroup/${option#name=}"
    mount -t cgroup -o "${option/#name=/none,name=}" cgroup "/sys/fs/cgroup/${option#name=}"
done
# For the kubelet's volumes. It is safe because `unshare` made every mount private first.
mount --make-rshared /

hostname "$NODE_NAME"
ip link set lo up
ip link add node0 type veth peer name node1
ip link set node0 up
ip link set node1 up
ip address add 10.200.0.1/24 dev node0
# Routing comes before kube-proxy's rules. There is no default route.
ip route add 10.96.0.0/24 dev node0

cd "$state"
touch booted
set +e
declare -A daemons
while IFS=$'\t' read -r -a words; do
    name=${words[1]}
    case ${words[0]} in
    start)
        "${words[@]:2}" </dev/null >>"$name.log" 2>&1 &
        daemons[$name]=$!
        ;;
    stop) kill -s KILL "${daemons[$name]}" ;;
    esac
done
