package operate_test

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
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
	d.write("/etc/ctcast.service", strings.Replace(d.read("ctcast.service"), "/usr/local/bin/ctcast", harness.Build(t, "cmd/ctcast"), 1))
	// systemd-analyze exits with 0 after a warning about an unknown key or value.
	if result := d.StartProgram(analyze, "verify", d.rooted("/etc/ctcast.service")).WantExit(0); strings.Contains(result.Stderr, "ctcast.service") {
		t.Error(result.Stderr)
	}
}

type kubernetesProbe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type kubernetesContainer struct {
	Args  []string
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Liveness  kubernetesProbe `yaml:"livenessProbe"`
	Readiness kubernetesProbe `yaml:"readinessProbe"`
	Mounts    []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

func TestTheKubernetesExampleRunsAndPassesItsProbes(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	manifest := d.read("kubernetes.yaml")
	var configMap struct{ Data map[string]string }
	var workload struct {
		Spec struct {
			Replicas int
			Template struct {
				Spec struct{ Containers []kubernetesContainer }
			}
		}
	}
	documents := yaml.NewDecoder(strings.NewReader(manifest))
	d.must(errors.Join(documents.Decode(&configMap), documents.Decode(&workload)))
	container := workload.Spec.Template.Spec.Containers[0]
	volumes := map[string]map[string]string{"config": configMap.Data, "secrets": {}}
	for _, key := range regexp.MustCompile(`--from-file=(\S+)`).FindAllStringSubmatch(manifest, -1) {
		volumes["secrets"][key[1]] = d.password
	}
	for _, mount := range container.Mounts {
		for name, content := range volumes[mount.Name] {
			d.write(mount.Path+"/"+name, content)
		}
	}
	pipelines := regexp.MustCompile(`- name: (\S+)`).FindAllStringSubmatch(configMap.Data["ctcast.yaml"], -1)
	for _, name := range pipelines {
		d.Set("source__"+name[1], d.source)
	}

	var replicas []*harness.Process
	for range workload.Spec.Replicas {
		replicas = append(replicas, d.start(container.Args))
	}
	if len(replicas) != 2 || len(pipelines) != 2 {
		t.Fatalf("%d replicas and %d pipelines", len(replicas), len(pipelines))
	}
	port := container.Ports[0]
	for _, replica := range replicas {
		replica.AwaitOutput("pipeline started")
		for _, probe := range []kubernetesProbe{container.Liveness, container.Readiness} {
			rig.AwaitProbe(t, d.Env, replica, probe.HTTPGet.Path, http.StatusOK)
			if probe.HTTPGet.Port != port.Name || !strings.Contains(strings.Join(container.Args, " ")+" ", "--listen=:"+strconv.Itoa(port.Number)+" ") {
				t.Errorf("%s is not probed at the port of --listen", probe.HTTPGet.Path)
			}
		}
	}
}
