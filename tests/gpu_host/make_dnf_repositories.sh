#!/bin/sh
# Runs inside a disposable host: builds dnf repositories of stand-in packages under /srv/packages, signed as NVIDIA's are.
set -eu

package() { # repository name epoch version folder [program=stand-in]
    {
        printf 'Name: %s\nEpoch: %s\nVersion: %s\nRelease: 1.el9\n' "$2" "$3" "$4"
        printf 'Summary: stand-in\nLicense: none\nBuildArch: noarch\nAutoReqProv: no\n'
        [ "$2" != kernel-devel ] || printf 'Provides: kernel-devel-%s\n' "$(uname -r)"
        printf '%%description\n%%install\nmkdir -p %%{buildroot}/usr/bin %%{buildroot}/usr/share/%s\n' "$5"
        printf 'echo %s >%%{buildroot}/usr/share/%s/version\n' "$4" "$5"
        [ $# -lt 6 ] || printf 'ln -s %s %%{buildroot}/usr/bin/%s\n' "${6#*=}" "${6%=*}"
        printf '%%files\n/usr/share/%s\n' "$5"
        [ $# -lt 6 ] || printf '/usr/bin/%s\n' "${6%=*}"
    } >/tmp/package.spec
    rpmbuild -bb --define "_rpmdir /srv/packages/$1" --define '__os_install_post %{nil}' /tmp/package.spec
}

for name in kernel-devel kernel-headers dkms python3-dnf-plugin-versionlock; do
    package base $name 0 1.0 $name
done
for version in 570.172.08 580.95.05; do
    package driver nvidia-driver-cuda 3 $version libcuda1 nvidia-smi=/opt/stand-ins/nvidia-smi
    package driver kmod-nvidia-open-dkms 3 $version nvidia-kernel-open-dkms modinfo=/opt/stand-ins/modinfo
    cat >>/tmp/modules.yaml <<END
---
document: modulemd
version: 2
data:
  name: nvidia-driver
  stream: ${version%%.*}-open
  version: 1
  context: "00000000"
  arch: noarch
  summary: stand-in
  description: stand-in
  license: {module: [none]}
  artifacts:
    rpms: ["nvidia-driver-cuda-3:$version-1.el9.noarch", "kmod-nvidia-open-dkms-3:$version-1.el9.noarch"]
...
END
done
for version in 1.17.8 1.18.2; do
    for name in libnvidia-container1 libnvidia-container-tools nvidia-container-toolkit nvidia-container-toolkit-base; do
        package toolkit $name 0 $version $name
    done
done

cd /srv/packages
gpg --batch --passphrase '' --quick-generate-key repository rsa2048 sign never
gpg --armor --export repository >repository.asc
rpmsign --define '_gpg_name repository' --define '__gpg /usr/bin/gpg' --addsign driver/noarch/*.rpm base/noarch/*.rpm
for repository in base driver toolkit; do
    createrepo_c $repository
done
modifyrepo_c --mdtype=modules /tmp/modules.yaml driver/repodata
gpg --armor --detach-sign toolkit/repodata/repomd.xml
