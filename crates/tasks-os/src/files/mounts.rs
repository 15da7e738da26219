//! Telling a network file system from a local one, on Linux.

use std::path::Path;

use crate::inspect::procfs;

/// The names that Linux gives to file systems that several machines share.
const NETWORK_KINDS: &str = "9p afs beegfs ceph cifs coda davfs gfs2 glusterfs gpfs lustre nfs \
    nfs4 ocfs2 smb3 smbfs vboxsf fuse.ceph-fuse fuse.gcsfuse fuse.glusterfs fuse.juicefs \
    fuse.rclone fuse.s3fs fuse.sshfs";

/// The kind of the network file system that holds `path`, such as `nfs4`. `None` if it is local, or
/// the system does not tell.
pub fn network_file_system(path: &Path) -> Option<&'static str> {
    let device = rustix::fs::stat(path).ok()?.st_dev;
    let device = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
    find_network_kind(&procfs::read("/proc/self/mountinfo")?, &device)
}

fn find_network_kind(mounts: &str, device: &str) -> Option<&'static str> {
    let mount = mounts.lines().find(|line| line.split(' ').nth(2) == Some(device))?;
    let kind = mount.split_once(" - ")?.1.split(' ').next()?;
    NETWORK_KINDS.split(' ').find(|known| *known == kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_file_system_is_told_from_a_local_one() {
        let mounts = "29 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n\
                      41 29 0:52 / /home/my\\040files rw - nfs4 nas:/home rw,vers=4.2\n\
                      42 29 0:5 / /nfs rw shared:7 master:2 - tmpfs nfs rw\n\
                      43 29 0:53 / /mnt rw shared:9 - fuse.sshfs me@box: rw\n";
        let kinds = ["8:1", "0:52", "0:5", "0:53", "9:9"].map(|it| find_network_kind(mounts, it));
        assert_eq!(kinds, [None, Some("nfs4"), None, Some("fuse.sshfs"), None]);
    }
}
