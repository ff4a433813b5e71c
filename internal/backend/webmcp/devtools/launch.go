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
	"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding",
	"--disable-features=BackForwardCache,MediaRouter,OptimizationHints,Translate,AutofillServerCommunication,WebUIOmniboxPopup,WebUIOmniboxAimPopup," +
		// These would move an http page to https, which is another origin.
		"HttpsUpgrades,HttpsFirstModeIncognito,HttpsFirstBalancedMode,HttpsFirstBalancedModeAutoEnable",
	"--deny-permission-prompts",
	// Pages go out through a proxy on loopback. These close the ways around it.
	"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic",
	"--webrtc-ip-handling-policy=disable_non_proxied_udp", "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
}

// inherited are the only variables that the browser gets from Sandmesh's environment.
var inherited = []string{
	"PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_PATH", "CHROME_DEVEL_SANDBOX",
	"SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMFILES", "LOCALAPPDATA", "USERPROFILE", "TEMP",
}

// Launch starts a headless browser with a temporary profile. An empty program means the first that is installed.
func Launch(ctx context.Context, program string, maxMessage int) (*Conn, error) {
	path, err := find(program)
	if err != nil {
		return nil, err
	}
	p, err := start(path)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", path, err)
	}
	conn := newConn(p, maxMessage)
	if _, err := conn.Call(ctx, "", "Browser.getVersion", nil); err != nil {
		conn.Close()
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
		advice = `its sandbox needs user namespaces or Debian's package chromium-sandbox; else run the browser apart and set "devtools"`
	}
	if errors.Is(cause, ErrGone) {
		cause = errors.New("it exited")
	}
	return fmt.Errorf("%s did not start: %w; %s\n%s", path, cause, advice, stderr)
}

// process is a browser that takes commands over two pipes. It exits when they close, however Sandmesh ends.
type process struct {
	cmd              *exec.Cmd
	profile          string
	commands, events *os.File
	reader           *bufio.Reader
	stderr           lastOutput
	// killAll ends the browser with all that it started.
	killAll func()
	// standDown ends what would have cleaned up after a Sandmesh that was killed.
	standDown func()
}

func start(path string) (*process, error) {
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

	p := &process{commands: commands, events: events, reader: bufio.NewReaderSize(events, 64<<10)}
	if p.profile, err = os.MkdirTemp("", "sandmesh-browser-"); err == nil {
		p.cmd = exec.Command(path, arguments(p.profile, os.Geteuid())...)
		p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = environment(p.profile), &p.stderr, time.Second
		p.killAll, p.standDown, err = startWithPipes(p.cmd, theirCommands, theirEvents, p.profile)
	}
	if err != nil {
		return nil, errors.Join(err, commands.Close(), events.Close(), os.RemoveAll(p.profile))
	}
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

func (p *process) read(into *message) error {
	for {
		chunk, err := p.reader.ReadSlice(0)
		_, _ = into.Write(bytes.TrimSuffix(chunk, []byte{0}))
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (p *process) write(data []byte) error {
	_, err := p.commands.Write(append(data, 0))
	return err
}

func (p *process) close() {
	defer p.standDown()
	p.killAll()
	_, _, _ = p.commands.Close(), p.events.Close(), p.cmd.Wait()
	// A process that is still dying can write one more file.
	for tries := 0; os.RemoveAll(p.profile) != nil && tries < 20; tries++ {
		time.Sleep(50 * time.Millisecond)
	}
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
