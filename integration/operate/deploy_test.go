package operate_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// deployment stands in for the machine that a file in deploy/ is meant for.
type deployment struct {
	*harness.Env
	t *testing.T
	// root takes the place of /.
	root string
	// source lacks the password, which only a secret's file can supply.
	source, password string
}

func newDeployment(t *testing.T) *deployment {
	t.Helper()
	d := &deployment{Env: harness.New(t, harness.FakeKafka()), t: t, root: t.TempDir()}
	d.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY)`)
	d.EnableCDC("dbo.users")
	d.Capture()
	source, err := url.Parse(d.SourceURL)
	d.must(err)
	d.password, _ = source.User.Password()
	source.User = url.User(source.User.Username())
	d.source = source.String()
	d.Set("name", "")
	d.Set("source", d.source)
	return d
}

func (d *deployment) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *deployment) read(name string) string {
	d.t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "deploy", name))
	d.must(err)
	return string(text)
}

func (d *deployment) rooted(text string) string {
	root := filepath.ToSlash(d.root)
	return strings.NewReplacer("/etc/", root+"/etc/", "/run/", root+"/run/").Replace(text)
}

func (d *deployment) write(path, content string) {
	d.t.Helper()
	path = d.rooted(path)
	d.must(os.MkdirAll(filepath.Dir(path), 0o700))
	d.must(os.WriteFile(path, []byte(d.rooted(content)), 0o600))
}

// start runs a command line, on a free port in place of the one that it names.
func (d *deployment) start(args []string) *harness.Process {
	d.t.Helper()
	return d.Start(strings.Fields(d.rooted(strings.Join(args, " ")) + " --listen 127.0.0.1:0")...)
}

func TestTheSystemdUnitsCommandRuns(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	unit := strings.ReplaceAll(d.read("ctcast.service"), "\\\n", "")
	command := regexp.MustCompile(`(?m)^ExecStart=\S+ (.*)`).FindStringSubmatch(unit)[1]
	credential := regexp.MustCompile(`(?m)^LoadCredential=(.*):`).FindStringSubmatch(unit)[1]
	d.write("/etc/ctcast/ctcast.yaml", "partitions: 1\n")
	d.write("/run/credentials/"+credential, d.password+"\n")
	running := d.start(strings.Fields(strings.ReplaceAll(command, "${CREDENTIALS_DIRECTORY}", "/run/credentials")))
	running.AwaitOutput("pipeline started")
	running.Stop()
}

func TestSystemdFindsNoFaultInTheUnit(t *testing.T) {
	t.Parallel()
	analyze, err := exec.LookPath("systemd-analyze")
	if err != nil {
		t.Skip("this machine has no systemd")
	}
	d := newDeployment(t)
	d.write("/etc/ctcast.service", strings.Replace(d.read("ctcast.service"), "ExecStart=ctcast", "ExecStart="+harness.Build(t, "cmd/ctcast"), 1))
	// systemd-analyze exits with 0 after a warning about an unknown key or value.
	if result := d.StartProgram(analyze, "verify", d.rooted("/etc/ctcast.service")).WantExit(0); strings.Contains(result.Stderr, "ctcast.service") {
		t.Error(result.Stderr)
	}
}
