package version

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestTheLinkerOverridesWhatGitSays(t *testing.T) {
	stamped := &debug.BuildInfo{Main: debug.Module{Version: "v1.2.0"}, Settings: []debug.BuildSetting{
		{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"},
	}}
	for want, build := range map[string]Build{
		"(devel) (commit unknown, go":         describe(&debug.BuildInfo{}, "", ""),
		"v1.2.0 (commit abc with changes, go": describe(stamped, "", ""),
		"v2.0.0 (commit def with changes, go": describe(stamped, "v2.0.0", "def"),
		"v2.0.0 (commit def, go":              describe(&debug.BuildInfo{}, "v2.0.0", "def"),
	} {
		if !strings.HasPrefix(build.String(), want) {
			t.Errorf("got %q, want %q", build, want)
		}
	}
}
