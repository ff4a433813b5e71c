package trust

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// These functions need Linux's /proc. Elsewhere they find nothing.

// StartedByBackend says that this process descends from a Sandmesh, as it does when a script runs it through a tool.
func StartedByBackend() bool { return descendsFromSandmesh(os.Getpid()) }

// SentByBackend says that a loopback connection comes from a process that a Sandmesh started, or that its sender
// has left, as one does that means to hide.
func SentByBackend(peer netip.AddrPort) bool {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	inode, listed := socketOf(system, peer)
	if !listed {
		return false
	}
	processes, _ := system.AllProcs() // There are then none to find.
	for _, process := range processes {
		if !descendsFromSandmesh(process.PID) {
			continue
		}
		if open, _ := process.FileDescriptorTargets(); slices.Contains(open, fmt.Sprintf("socket:[%d]", inode)) {
			return true
		}
	}
	inode, _ = socketOf(system, peer)
	return inode == 0
}

// socketOf gives the inode 0 for a socket that was closed.
func socketOf(system procfs.FS, local netip.AddrPort) (inode uint64, listed bool) {
	// A machine need not have both.
	v4, _ := system.NetTCP()  //nolint:staticcheck // Netlink is faster, which a person's decision does not need.
	v6, _ := system.NetTCP6() //nolint:staticcheck // Likewise.
	for _, socket := range slices.Concat(v4, v6) {
		if address, _ := netip.AddrFromSlice(socket.LocalAddr); address.Unmap() == local.Addr().Unmap() &&
			socket.LocalPort == uint64(local.Port()) {
			inode, listed = max(inode, socket.Inode), true
		}
	}
	return inode, listed
}

// descendsFromSandmesh also follows the process group, in which a backend's orphans stay.
func descendsFromSandmesh(pid int) bool {
	self := programOf(os.Getpid())
	process, found := statOf(pid)
	if !found {
		return false
	}
	leader, _ := statOf(process.PGRP)
	for _, parent := range []int{process.PPID, leader.PPID} {
		for ancestor, found := statOf(parent); found; ancestor, found = statOf(ancestor.PPID) {
			if self != "" && programOf(ancestor.PID) == self {
				return true
			}
		}
	}
	return false
}

// programOf gives the name of a process's executable, which stays the same across an upgrade, or "".
func programOf(pid int) string {
	path, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	if err != nil {
		return ""
	}
	return filepath.Base(strings.TrimSuffix(path, " (deleted)"))
}

func statOf(pid int) (stat procfs.ProcStat, found bool) {
	process, err := procfs.NewProc(pid)
	if err == nil {
		stat, err = process.Stat()
	}
	return stat, err == nil
}
