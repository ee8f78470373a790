package deploy

import (
	"os"
	"regexp"
	"strings"
	"testing"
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
