package deploy

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

func TestEachImageGetsABinaryThatItCanRunWithoutRoot(t *testing.T) {
	dockerfile, err := os.ReadFile("../Dockerfile")
	if err != nil {
		t.Fatal(err)
	}
	named, copied := regexp.MustCompile(`^.* AS (\S+)`), regexp.MustCompile(`COPY --from=(\S+)`)
	stages, images := map[string]string{}, 0
	for stage := range strings.SplitSeq(string(dockerfile), "\nFROM ") {
		if name := named.FindStringSubmatch(stage); name != nil {
			stages[name[1]] = stage
		}
		from := copied.FindStringSubmatch(stage)
		if from == nil {
			continue
		}
		images++
		base, _, _ := strings.Cut(stage, "\n")
		switch build := stages[from[1]]; {
		case !strings.Contains(build, "go build"):
			t.Errorf("%s: no stage named %s builds ctcast", base, from[1])
		case strings.Contains(base, "static") != strings.Contains(build, "-tags noodbc"):
			t.Errorf("%s: only an image with a C library can have ODBC", base)
		case !strings.Contains(stage, "\nUSER 65532"):
			t.Errorf("%s: it runs as root", base)
		}
	}
	if images != 2 {
		t.Errorf("%d images, want one with ODBC and one without", images)
	}
}

func TestTheImagesBuildSeesItsSourcesAndNoSecrets(t *testing.T) {
	rules, err := os.ReadFile("../.dockerignore")
	if err != nil {
		t.Fatal(err)
	}
	patterns, err := ignorefile.ReadAll(strings.NewReader(string(rules)))
	if err != nil {
		t.Fatal(err)
	}
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}` +
		`{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}{{end}}`
	sources, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", ownFiles, "../cmd/ctcast").Output()
	if err != nil || len(sources) == 0 {
		t.Fatalf("go list: %v", err)
	}
	wantIgnored := map[string]bool{".env": true, "ctcast.yaml": true, "internal/source-password": true}
	for source := range strings.FieldsSeq(string(sources)) {
		wantIgnored[strings.TrimPrefix(source, "github.com/ctcast/ctcast/")] = false
	}
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range wantIgnored {
		if got, err := matcher.MatchesOrParentMatches(file); err != nil || got != want {
			t.Errorf(".dockerignore leaves out %s: %t, want %t (%v)", file, got, want, err)
		}
	}
}
