#!/bin/sh
# The first process of a disposable host. Usage: boot.sh CACHED_ROOT FOLDER STAND_INS
set -eu
[ $$ -eq 1 ] || { echo "boot.sh runs only in new namespaces" >&2; exit 1; }
lower=$1 folder=$2 stand_ins=$3
read -r pid _ </proc/self/stat
echo "$pid" >"$folder/pid"

mkdir "$folder/memory"
mount -t tmpfs tmpfs "$folder/memory"
cd "$folder/memory"
mkdir upper work root
mount -t overlay overlay -o "lowerdir=$lower,upperdir=$PWD/upper,workdir=$PWD/work" root
cd root

cp -r "$stand_ins" opt/stand-ins
echo "$folder" >opt/stand-ins/folder
for program in systemctl modprobe shutdown update-initramfs; do
    ln -s "/opt/stand-ins/$program" usr/local/sbin/
done
ln -sf /opt/stand-ins/shutdown usr/sbin/shutdown
mkdir -p run/systemd/system sys/module sys/bus/pci/devices sys/fs/cgroup var/lib/containerd old-root
mount -t tmpfs tmpfs var/lib/containerd
mount -t tmpfs tmpfs dev
for device in null zero random urandom; do
    touch "dev/$device"
    mount --bind "/dev/$device" "dev/$device"
done
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
cat /proc/sys/kernel/random/uuid >run/boot_id
mount --bind run/boot_id proc/sys/kernel/random/boot_id
hostname gpu-host
printf '127.0.0.1 localhost gpu-host\n' >etc/hosts
echo 'APT::Sandbox::User "root";' >etc/apt/apt.conf.d/10-sandbox
: >etc/resolv.conf
: >var/log/events
ip link set lo up

pivot_root . old-root
cd /
hash -r
umount --lazy /old-root
# The time limit ends a host whose test was killed.
exec /opt/stand-ins/unprivileged sh -c 'echo booted; sleep 3600 & wait $!'
