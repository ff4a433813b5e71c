package devtools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/process"
)

const installAdvice = `install Chromium (Debian: apt-get install chromium; macOS and Windows: Google Chrome), ` +
	`or set "browser" to its path or "devtools" to the address of a running one`

var flags = []string{
	"--headless", "--remote-debugging-pipe", "--enable-features=WebMCP",
	"--disable-gpu", "--mute-audio", "--window-size=1280,900", "--no-startup-window",
	"--no-first-run", "--no-default-browser-check", "--password-store=basic", "--use-mock-keychain",
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions",
	"--disable-default-apps", "--disable-component-extensions-with-background-pages",
	"--disable-breakpad", "--disable-crash-reporter", "--disable-domain-reliability",
	"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows",
	"--disable-renderer-backgrounding",
	"--disable-features=BackForwardCache,MediaRouter,OptimizationHints,Translate,AutofillServerCommunication,WebUIOmniboxPopup,WebUIOmniboxAimPopup," +
		// These would move an http page to https, which is another origin.
		"HttpsUpgrades,HttpsFirstModeIncognito,HttpsFirstBalancedMode,HttpsFirstBalancedModeAutoEnable",
	"--deny-permission-prompts",
	// Pages go out through a proxy on loopback. These close the ways around it.
	"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic",
	"--webrtc-ip-handling-policy=disable_non_proxied_udp", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
}

// largestHeap is what V8 allows a page at most.
const largestHeap = 4 << 30

// inherited are the only variables that the browser gets from Sandmesh's environment.
var inherited = []string{
	"PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_PATH", "CHROME_DEVEL_SANDBOX",
	"SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMFILES", "LOCALAPPDATA", "USERPROFILE", "TEMP",
}

// Launch starts a headless browser with a temporary profile. An empty program means the first that is installed.
// maxMemory bounds all its processes together on Linux, and elsewhere each page's JavaScript heap.
func Launch(ctx context.Context, program string, maxMessage int, maxMemory int64) (*Conn, error) {
	path, err := find(program)
	if err != nil {
		return nil, err
	}
	p, err := start(path, maxMemory)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", path, err)
	}
	conn := newConn(p, maxMessage)
	conn.workers.Go(func() { conn.boundMemory(p.pid, maxMemory) })
	if _, err := conn.Call(ctx, "", "Browser.getVersion", nil); err != nil {
		if conn.Close(); conn.RanOutOfMemory() {
			return nil, fmt.Errorf(`%s needs more than %d MiB to start; raise "browser_memory"`, path, maxMemory>>20)
		}
		return nil, explainStart(path, err, p.stderr.text())
	}
	return conn, nil
}

func find(program string) (string, error) {
	if program != "" {
		path, err := exec.LookPath(program)
		if err != nil {
			return "", fmt.Errorf("the browser cannot be run (%w); %s", err, installAdvice)
		}
		return path, nil
	}
	for _, name := range usualBrowsers {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no browser was found; " + installAdvice)
}

func explainStart(path string, cause error, stderr string) error {
	advice := "check that it is Chromium, Chrome or Edge"
	if strings.Contains(stderr, "sandbox") || strings.Contains(stderr, "namespace") {
		advice = `its sandbox needs user namespaces or Debian's package chromium-sandbox; ` +
			`else run the browser apart and set "devtools"`
	}
	if errors.Is(cause, ErrGone) {
		cause = errors.New("it exited")
	}
	return fmt.Errorf("%s did not start: %w; %s\n%s", path, cause, advice, stderr)
}

// child is a browser that takes commands over two pipes. It exits when they close, however Sandmesh ends.
type child struct {
	process          *process.Process
	pid              int
	commands, events *os.File
	reader           *bufio.Reader
	stderr           lastOutput
}

func start(path string, maxMemory int64) (*child, error) {
	theirCommands, commands, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirCommands.Close()
	events, theirEvents, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, commands.Close())
	}
	defer theirEvents.Close()

	p := &child{commands: commands, events: events, reader: bufio.NewReaderSize(events, 64<<10)}
	profile, err := os.MkdirTemp("", "sandmesh-browser-")
	cmd := exec.Command(path, arguments(profile, os.Geteuid())...)
	heapMiB := max(min(maxMemory, largestHeap)>>20, 1)
	cmd.Args = append(cmd.Args, fmt.Sprintf("--js-flags=--max-old-space-size=%d", heapMiB))
	cmd.Env, cmd.Stderr, cmd.WaitDelay = environment(profile), &p.stderr, time.Second
	if err = errors.Join(err, passPipes(cmd, theirCommands, theirEvents)); err == nil {
		p.process, err = process.Start(cmd, profile)
	}
	if err != nil {
		return nil, errors.Join(err, commands.Close(), events.Close(), os.RemoveAll(profile))
	}
	p.pid = cmd.Process.Pid
	return p, nil
}

func arguments(profile string, uid int) []string {
	args := append(slices.Clone(flags), "--user-data-dir="+profile)
	if uid == 0 {
		args = append(args, "--no-sandbox") // Chromium refuses to start as root without it.
	}
	return args
}

func environment(profile string) []string {
	env := []string{"HOME=" + profile}
	// Chromium makes a socket below TMPDIR, and a socket's path has about 100 bytes.
	if len(profile) < 56 {
		env = append(env, "TMPDIR="+profile)
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (p *child) read(into *message) error {
	for {
		chunk, err := p.reader.ReadSlice(0)
		_, _ = into.Write(bytes.TrimSuffix(chunk, []byte{0}))
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (p *child) write(data []byte) error {
	_, err := p.commands.Write(append(data, 0))
	return err
}

func (p *child) close() {
	p.process.Kill()
	_, _ = p.commands.Close(), p.events.Close()
}

// lastOutput keeps the end of what a process prints. It is read only after the process has been waited for.
type lastOutput struct{ data []byte }

func (o *lastOutput) Write(p []byte) (int, error) {
	const kept = 1 << 10
	o.data = append(o.data, p...)
	o.data = o.data[max(0, len(o.data)-kept):]
	return len(p), nil
}

func (o *lastOutput) text() string { return strings.TrimSpace(strings.ToValidUTF8(string(o.data), "")) }
