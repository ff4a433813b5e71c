package devtools

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

var usualBrowsers = []string{
	"chromium", "chrome", "msedge",
	os.Getenv("ProgramFiles") + `\Google\Chrome\Application\chrome.exe`,
	os.Getenv("LocalAppData") + `\Google\Chrome\Application\chrome.exe`,
	os.Getenv("LocalAppData") + `\Chromium\Application\chrome.exe`,
	os.Getenv("ProgramFiles(x86)") + `\Microsoft\Edge\Application\msedge.exe`,
}

// passPipes names the pipes by handle, since Windows has no descriptors 3 and 4.
func passPipes(cmd *exec.Cmd, commands, events *os.File) error {
	handles := []syscall.Handle{syscall.Handle(commands.Fd()), syscall.Handle(events.Fd())}
	for _, handle := range handles {
		if err := syscall.SetHandleInformation(handle, syscall.HANDLE_FLAG_INHERIT,
			syscall.HANDLE_FLAG_INHERIT); err != nil {
			return err
		}
	}
	cmd.Args = append(cmd.Args, fmt.Sprintf("--remote-debugging-io-pipes=%d,%d", handles[0], handles[1]))
	cmd.SysProcAttr = &syscall.SysProcAttr{AdditionalInheritedHandles: handles}
	return nil
}
