package testenv

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
)

// Postgres is a server of one test's own, on loopback.
type Postgres struct {
	// URL holds Password.
	URL, Password string

	t        testing.TB
	bin, dir string
	port     int
	running  bool
}

// StartPostgres starts an empty server, which is removed when the test ends.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	slices.Reverse(debian)
	p := &Postgres{t: t, Password: rand.Text()}
	initdb, err := filepath.EvalSymlinks(SystemProgram(t, append([]string{"initdb"}, debian...)...))
	p.must(err)
	p.bin = filepath.Dir(initdb)
	// Another user cannot enter the parent of t.TempDir.
	p.dir, err = os.MkdirTemp("", "sandmesh-postgres-")
	p.must(err)
	t.Cleanup(func() {
		if p.running {
			p.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")
		}
		p.must(os.RemoveAll(p.dir))
	})
	passwordFile := filepath.Join(p.dir, "password")
	p.must(os.WriteFile(passwordFile, []byte(p.Password), 0o600))
	p.must(giveToServerUser(p.dir, passwordFile))
	p.run("initdb", "--pgdata=data", "--no-sync", "--username=sandmesh", "--pwfile=password", "--auth=md5",
		"--encoding=UTF8", "--locale=C")
	p.port = p.freePort()
	p.URL = p.urlAt(p.port)
	p.Start()
	return p
}

func (p *Postgres) urlAt(port int) string {
	return fmt.Sprintf("postgres://sandmesh:%s@127.0.0.1:%d/postgres?sslmode=disable", p.Password, port)
}

func (p *Postgres) freePort() int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.must(err)
	p.must(listener.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

// Exec runs statements, each on its own, in a session that may write even if others may not.
func (p *Postgres) Exec(statements ...string) {
	p.t.Helper()
	args := []string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", "--command=SET default_transaction_read_only = off"}
	for _, statement := range statements {
		args = append(args, "--command="+statement)
	}
	p.run("psql", append(args, p.URL)...)
}

// Start starts a stopped server with the same port and data, and waits until it accepts connections.
func (p *Postgres) Start() {
	p.t.Helper()
	if !p.running {
		p.run("pg_ctl", "start", "--pgdata=data", "--log=log", "--options=-p "+strconv.Itoa(p.port)+
			" -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c shared_buffers=16MB")
		p.running = true
	}
}

// Stop ends all connections and stops the server.
func (p *Postgres) Stop() {
	p.t.Helper()
	if p.running {
		p.run("pg_ctl", "stop", "--pgdata=data", "--mode=fast")
		p.running = false
	}
}

var dumpedBytes = regexp.MustCompile(`\\\\x(?:[0-9a-f]{2})+`)

// Dump returns all rows as text, with binary values decoded.
func (p *Postgres) Dump() string {
	p.t.Helper()
	return dumpedBytes.ReplaceAllStringFunc(p.run("pg_dump", "--data-only", p.URL), func(value string) string {
		raw, _ := hex.DecodeString(value[len(`\\x`):]) // the pattern admits only hex
		return string(raw)
	})
}

// restriction matches lines that only a recent psql knows.
var restriction = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`)

// Backup returns the whole database as pg_dump writes it.
func (p *Postgres) Backup() string {
	p.t.Helper()
	return restriction.ReplaceAllString(p.run("pg_dump", "--no-owner", p.URL), "")
}

// Restore loads a [Postgres.Backup].
func (p *Postgres) Restore(backup []byte) {
	p.t.Helper()
	path := filepath.Join(p.dir, "backup.sql")
	p.must(os.WriteFile(path, backup, 0o644))
	p.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file="+path, p.URL)
}

func (p *Postgres) run(program string, args ...string) string {
	p.t.Helper()
	cmd := exec.Command(filepath.Join(p.bin, program), args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "PGCTLTIMEOUT=120"}
	p.must(runAsServerUser(cmd))
	output, err := cmd.CombinedOutput()
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(p.dir, "log")) // there may be none yet
		p.t.Fatalf("%s: %v\n%s%s", program, err, output, log)
	}
	return string(output)
}

func (p *Postgres) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
