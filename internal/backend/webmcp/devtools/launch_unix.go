//go:build unix

package devtools

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

var usualBrowsers = []string{
	"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge", "chrome-headless-shell",
	"/Applications/Chromium.app/Contents/MacOS/Chromium",
	"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	"/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
}

// sweeperScript acts when its input ends, which the kernel sees to however Sandmesh dies.
const sweeperScript = `trap '' TERM INT HUP; read line; kill -s KILL -- "-$1"; sleep 1; rm -rf -- "$2"`

func startWithPipes(cmd *exec.Cmd, commands, events *os.File, profile string) (killAll, standDown func(), err error) {
	cmd.ExtraFiles = []*os.File{commands, events}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	group := cmd.Process.Pid
	sweeper := exec.Command("/bin/sh", "-c", sweeperScript, "sandmesh-sweeper", strconv.Itoa(group), profile)
	sweeper.Env, sweeper.Dir, sweeper.SysProcAttr = cmd.Env, "/", &syscall.SysProcAttr{Setpgid: true}
	// Without a shell the browser still exits with its pipes, and only the profile stays after a kill.
	_, _ = sweeper.StdinPipe()
	sweeping := sweeper.Start() == nil
	return func() { _ = syscall.Kill(-group, syscall.SIGKILL) }, func() {
		if sweeping {
			_, _ = sweeper.Process.Kill(), sweeper.Wait()
		}
	}, nil
}
