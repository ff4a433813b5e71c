package mcp

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/process"
)

const (
	// A child gets inputGrace to exit after its input ends, and then signalGrace after SIGTERM.
	inputGrace  = 300 * time.Millisecond
	signalGrace = 1200 * time.Millisecond
	// outputGrace is for the last output of a dead child whose pipes something else holds open.
	outputGrace = 200 * time.Millisecond
)

// child is the link to a server that runs as a process of ours.
type child struct {
	*lineConn
	cmd            *exec.Cmd
	process        *process.Process
	stdout, stderr *os.File

	stderrDrained chan struct{}
	helpers       sync.WaitGroup
	closeOnce     sync.Once
}

func startChild(program backend.Program, files trust.Files, t *tap) (link, error) {
	cmd, err := command(program, files)
	if err != nil {
		return nil, err
	}
	// Not cmd's own pipes: Wait would close them with output unread.
	ours, theirs, err := stdioPipes()
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", program.Command, err)
	}
	defer closeAll(theirs)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[0], theirs[1], theirs[2]

	c := &child{cmd: cmd, stdout: ours[1], stderr: ours[2], stderrDrained: make(chan struct{})}
	if c.process, err = process.Start(cmd, ""); err != nil {
		closeAll(ours)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("starting %s: %w; check that the interpreter named in its first line exists",
				program.Command, err)
		}
		return nil, fmt.Errorf("starting %s: %w", program.Command, err)
	}
	c.lineConn = newLineConn(t, ours[0], c.stdout, c.explainExit)
	c.helpers.Go(c.logStderr)
	c.helpers.Go(func() {
		<-c.process.Exited
		// What the child started may hold its output open, and calls must not wait for that.
		if !allClosed(outputGrace, c.drained) {
			c.end(c.explainExit(nil))
		}
	})
	return c, nil
}

func (c *child) logStderr() {
	defer close(c.stderrDrained)
	r := bufio.NewReader(c.stderr)
	for {
		f := &frame{limit: func() int64 { return maxHead }}
		err := f.addLine(r)
		c.tap.output.line("stderr", f.data)
		if err != nil && !errors.Is(err, errEndless) {
			return
		}
	}
}

func (c *child) explainExit(err error) error {
	switch {
	case errors.Is(err, errEndless):
	case allClosed(outputGrace, c.process.Exited):
		err = fmt.Errorf("the server's process ended (%s)", c.cmd.ProcessState)
	default:
		err = errors.New("the server's process closed its standard input or output")
	}
	return &childError{err}
}

// childError is the end of a child, which is all that a reader needs of the errors wrapped around it.
type childError struct{ error }

func (c *child) close() {
	c.closeOnce.Do(func() {
		_ = c.Close()
		// A wrapper script may go before its server; the end of the output shows that both have.
		if !allClosed(inputGrace, c.process.Exited, c.drained) {
			c.process.Terminate()
			allClosed(signalGrace, c.process.Exited, c.drained)
		}
		c.process.Kill()
		allClosed(outputGrace, c.drained, c.stderrDrained)
		closeAll([]*os.File{c.stdout, c.stderr})
		c.running.Wait()
		c.helpers.Wait()
	})
}

func (c *child) explain(err error) error {
	if ended, ok := errors.AsType[*childError](err); ok {
		err = ended
	}
	if output := c.tap.output.lastLines(); output != "" {
		return &privateError{"the server's process failed", fmt.Errorf("%w; its last output: %s", err, output)}
	}
	return err
}

// allClosed waits at most limit for all of the channels.
func allClosed(limit time.Duration, channels ...<-chan struct{}) bool {
	timeout := time.After(limit)
	for _, c := range channels {
		select {
		case <-c:
		case <-timeout:
			return false
		}
	}
	return true
}

// stdioPipes returns both ends of standard input, output and error, in that order.
func stdioPipes() (ours, theirs []*os.File, err error) {
	for i := range 3 {
		near, far, err := os.Pipe()
		if err != nil {
			closeAll(append(ours, theirs...))
			return nil, nil, err
		}
		if i == 0 {
			near, far = far, near
		}
		ours, theirs = append(ours, near), append(theirs, far)
	}
	return ours, theirs, nil
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
