//go:build unix

package devtools

import (
	"os"
	"os/exec"
)

var usualBrowsers = []string{
	"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge",
	"chrome-headless-shell",
	"/Applications/Chromium.app/Contents/MacOS/Chromium",
	"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	"/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
}

func passPipes(cmd *exec.Cmd, commands, events *os.File) error {
	cmd.ExtraFiles = []*os.File{commands, events}
	return nil
}
