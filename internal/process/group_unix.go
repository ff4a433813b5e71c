//go:build unix

package process

import (
	"cmp"
	"os"
	"os/exec"
	"syscall"
)

// A watchdog acts when its input ends, which the kernel sees to however we die.
const (
	awaitParentExit = `trap '' TERM INT HUP; read line; `
	killGroup       = `kill -s KILL 0`
	removeScratch   = `sleep 1; rm -rf -- "$1"`
)

// group holds a child and all that it starts.
type group struct {
	id int
	// watchdogs need /bin/sh. The first leads the group, and so also keeps its ID from being reused.
	watchdogs []*exec.Cmd
}

func startInGroup(cmd *exec.Cmd, scratch string) (*group, error) {
	g := &group{}
	if g.id = g.watch(killGroup); scratch != "" {
		g.watch(removeScratch, scratch)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	g.id = cmp.Or(g.id, cmd.Process.Pid)
	return g, nil
}

// watch starts a watchdog in a new group, and returns that group's ID, or zero.
func (g *group) watch(action string, args ...string) int {
	watchdog := exec.Command("/bin/sh",
		append([]string{"-c", awaitParentExit + action, "sandmesh-watchdog"}, args...)...)
	watchdog.Env, watchdog.Dir = []string{"PATH=" + os.Getenv("PATH")}, "/"
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The command holds our end of the pipe until it is waited for.
	if _, err := watchdog.StdinPipe(); err != nil || watchdog.Start() != nil {
		return 0
	}
	g.watchdogs = append(g.watchdogs, watchdog)
	return watchdog.Process.Pid
}

func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

func (g *group) kill() { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

func (g *group) release() {
	for _, watchdog := range g.watchdogs {
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
	}
}

func suspend(child *os.Process) (resume func()) {
	_ = child.Signal(syscall.SIGSTOP)
	return func() { _ = child.Signal(syscall.SIGCONT) }
}
