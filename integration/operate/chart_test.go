package operate_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

const chart = "../../deploy/helm/ctcast"

// leastValues are those without which the chart does not render.
var leastValues = []string{"--set", "image.repository=registry.example.com/ctcast,image.tag=v1.0.0,config=partitions: 1"}

// everyValue sets each optional value, where it can to text that YAML or a template would take for something else.
const everyValue = `
existingSecret: "123"
group: "010"
replicaCount: 3
image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef", pullPolicy: Always}
imagePullSecrets: [{name: "no"}]
tmpDir: {sizeLimit: 10Gi}
serviceMonitor: {enabled: true, labels: {release: "true"}}
prometheusRule: {enabled: true, labels: {release: "1e3"}}
serviceAccount: {name: "null", annotations: {role: "a: b"}}
podLabels: {team: "no", app.kubernetes.io/name: other}
podAnnotations: {note: "{{ .Release.Name }}\n---\nkind: Pod"}
env: [{name: CTCAST_PARTITIONS, value: "6"}]
envFrom: [{secretRef: {name: more}}]
volumes: [{name: ca, configMap: {name: ca}}]
volumeMounts: [{name: ca, mountPath: /etc/ca}]
nodeSelector: {spot: "false"}
tolerations: [{key: dedicated, operator: Exists}]
affinity: {podAntiAffinity: {}}
priorityClassName: "1000"
`

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// runTool returns standard output, or an error with all output.
func runTool(t *testing.T, name string, args ...string) (string, error) {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), harness.ReleaseTool(t, name), args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", errors.Join(err, errors.New(string(stdout)+stderr.String()))
	}
	return string(stdout), nil
}

// render names the release 123, which must stay text too.
func render(t *testing.T, args ...string) string {
	t.Helper()
	manifests, err := runTool(t, "helm", slices.Concat([]string{"template", "123", chart}, leastValues, args)...)
	if err != nil {
		t.Fatal(err)
	}
	return manifests
}

// manifestOf decodes the object of a kind.
func manifestOf[T any](t *testing.T, manifests, kind string) (object T) {
	t.Helper()
	documents := yaml.NewDecoder(strings.NewReader(manifests))
	for {
		var document yaml.Node
		var header struct{ Kind string }
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			t.Fatalf("there is no %s in:\n%s", kind, manifests)
		}
		if err := errors.Join(err, document.Decode(&header)); err != nil {
			t.Fatal(err)
		}
		if header.Kind != kind {
			continue
		}
		if err := document.Decode(&object); err != nil {
			t.Fatal(err)
		}
		return object
	}
}

type kubernetesMetadata struct{ Labels, Annotations map[string]string }

type kubernetesConfigMap struct{ Data map[string]string }

type kubernetesDeployment struct {
	Spec struct {
		Replicas int
		Selector kubernetesSelector
		Template struct {
			Metadata kubernetesMetadata
			Spec     struct{ Containers []kubernetesContainer }
		}
	}
}

type kubernetesSelector struct {
	Labels map[string]string `yaml:"matchLabels"`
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

type kubernetesProbe struct {
	HTTPGet kubernetesEndpoint `yaml:"httpGet"`
}

type kubernetesEndpoint struct{ Path, Port string }

type kubernetesService struct {
	Metadata kubernetesMetadata
	Spec     struct {
		Selector map[string]string
		Ports    []struct {
			Name   string
			Target string `yaml:"targetPort"`
		}
	}
}

type serviceMonitor struct {
	Spec struct {
		Selector  kubernetesSelector
		Endpoints []kubernetesEndpoint
	}
}

func TestTheChartPassesLintAndRendersValidManifests(t *testing.T) {
	t.Parallel()
	for _, values := range []string{saved(t, "{}"), saved(t, everyValue)} {
		if _, err := runTool(t, "helm", append([]string{"lint", "--strict", chart, "--values", values}, leastValues...)...); err != nil {
			t.Error(err)
		}
	}
	// 1.27 is the chart's oldest version. The validator lacks the Prometheus Operator's two kinds.
	manifests := render(t) + render(t, "--values", saved(t, everyValue))
	report, err := runTool(t, "kubernetes-validate", "--strict", "--kubernetes-version", "1.27", saved(t, manifests))
	if passed := strings.Count(report, " passed "); err != nil || passed != 10 {
		t.Errorf("%d objects are valid, want 10: %v\n%s", passed, err, report)
	}
}

func TestTheChartKeepsTextAsItIs(t *testing.T) {
	t.Parallel()
	checksums := map[string]bool{}
	files := []string{
		"exclude: [no, 010, 1e3, größe] # {{ .Release.Name }}\n...\n",
		"\uFEFF---\r\n  where: \"a = '$(HOME)'\"\t\r\n",
		"  partitions: 1",
	}
	for _, file := range files {
		manifests := render(t, "--values", saved(t, everyValue), "--set-file", "config="+saved(t, file))
		if got := manifestOf[kubernetesConfigMap](t, manifests, "ConfigMap").Data["ctcast.yaml"]; got != file {
			t.Errorf("the pods get %q, want %q", got, file)
		}
		annotations := manifestOf[kubernetesDeployment](t, manifests, "Deployment").Spec.Template.Metadata.Annotations
		if got := annotations["note"]; got != "{{ .Release.Name }}\n---\nkind: Pod" {
			t.Errorf("the annotation is %q", got)
		}
		checksums[annotations["checksum/config"]] = true
	}
	if len(checksums) != len(files) {
		t.Error("a change of the settings does not replace the pods")
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ flag, value, want string }{
		{"--set", "config=", "--set-file config="},
		{"--set-json", `replicaCount="two"`, "replicaCount"},
		{"--set-file", "config=" + saved(t, "exclude: [gr\xf6\xdfe]\n"), "UTF-8"},
		{"--set", "image.repository=", "set image.repository"},
		{"--set", "image.tag=", "set image.tag"},
		{"--set", "group=", "group"},
		{"--set", "group=$(HOME)", "group"},
		{"--set", "replicas=3", "replicas"},
		{"--set", "podLabels.spot=true", "spot"},
	} {
		_, err := runTool(t, "helm", slices.Concat([]string{"template", "ctcast", chart}, leastValues, []string{tc.flag, tc.value})...)
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s %s: got %v, want an error with %q", tc.flag, tc.value, err, tc.want)
		}
	}
}

func TestTheChartHasTheShippedAlerts(t *testing.T) {
	t.Parallel()
	manifests := render(t, "--set", "prometheusRule.enabled=true")
	rendered := manifestOf[struct{ Spec yaml.Node }](t, manifests, "PrometheusRule").Spec
	var got, want any
	rules, err := yaml.Marshal(&rendered)
	if err := errors.Join(err, rendered.Decode(&got), yaml.Unmarshal([]byte(shipped(t, alertsFile)), &want)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the chart's alerts differ from %s:\n%s", alertsFile, rules)
	}
	runPromtool(t, "", "check", "rules", saved(t, string(rules)))
}

func TestTheChartsSelectorsLeadToItsPods(t *testing.T) {
	t.Parallel()
	manifests := render(t, "--values", saved(t, everyValue))
	workload := manifestOf[kubernetesDeployment](t, manifests, "Deployment").Spec
	service := manifestOf[kubernetesService](t, manifests, "Service")
	monitor := manifestOf[serviceMonitor](t, manifests, "ServiceMonitor").Spec
	wantSelected := func(kind string, selector, labels map[string]string) {
		for _, key := range []string{"app.kubernetes.io/name", "app.kubernetes.io/instance"} {
			if selector[key] == "" || selector[key] != labels[key] {
				t.Errorf("the %s selects %v, and not %v", kind, selector, labels)
			}
		}
	}
	wantSelected("Deployment", workload.Selector.Labels, workload.Template.Metadata.Labels)
	wantSelected("Service", service.Spec.Selector, workload.Template.Metadata.Labels)
	wantSelected("ServiceMonitor", monitor.Selector.Labels, service.Metadata.Labels)
	port := service.Spec.Ports[0]
	if monitor.Endpoints[0].Port != port.Name || port.Target != workload.Template.Spec.Containers[0].Ports[0].Name {
		t.Errorf("the ServiceMonitor's port does not lead to the container's:\n%s", manifests)
	}
}

func TestTheChartsPodsRunAndPassTheirProbes(t *testing.T) {
	t.Parallel()
	const settings = `pipelines:
  - {name: shop, source-password-file: /run/secrets/ctcast/shop-password}
  - {name: crm, source-password-file: /run/secrets/ctcast/crm-password}
`
	manifests := render(t, "--set", "existingSecret=ctcast,serviceMonitor.enabled=true", "--set-file", "config="+saved(t, settings))
	workload := manifestOf[kubernetesDeployment](t, manifests, "Deployment").Spec
	container := workload.Template.Spec.Containers[0]
	d := newDeployment(t)
	d.Set("source__shop", d.source)
	d.Set("source__crm", d.source)
	volumes := map[string]map[string]string{
		"config":  manifestOf[kubernetesConfigMap](t, manifests, "ConfigMap").Data,
		"secrets": {"shop-password": d.password, "crm-password": d.password},
	}
	for _, mount := range container.Mounts {
		for name, content := range volumes[mount.Name] {
			d.write(mount.Path+"/"+name, content)
		}
	}

	if workload.Replicas != 2 {
		t.Errorf("%d replicas, want 2", workload.Replicas)
	}
	port := container.Ports[0]
	if !slices.Contains(container.Args, "--listen=:"+strconv.Itoa(port.Number)) {
		t.Errorf("%q do not listen at port %d", container.Args, port.Number)
	}
	scrape := manifestOf[serviceMonitor](t, manifests, "ServiceMonitor").Spec.Endpoints[0]
	for _, replica := range []*harness.Process{d.start(container.Args), d.start(container.Args)} {
		replica.AwaitOutput("pipeline started")
		for _, endpoint := range []kubernetesEndpoint{container.Liveness.HTTPGet, container.Readiness.HTTPGet, scrape} {
			rig.AwaitProbe(t, d.Env, replica, endpoint.Path, http.StatusOK)
			if endpoint.Port != port.Name {
				t.Errorf("%s is not asked for at the port of --listen", endpoint.Path)
			}
		}
	}
}
