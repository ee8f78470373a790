// Package version says which build of ctcast this is.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// The linker's -X sets these in a build that has no .git to take them from.
var release, commit string

// Build identifies a binary.
type Build struct {
	Version string `json:"version"`
	// Commit is empty if it is unknown. Modified says that the tree differed from it.
	Commit   string `json:"commit"`
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Current describes the running binary.
func Current() Build {
	info, _ := debug.ReadBuildInfo()
	return describe(cmp.Or(info, &debug.BuildInfo{}), release, commit)
}

func describe(info *debug.BuildInfo, release, commit string) Build {
	stamps := make(map[string]string)
	for _, setting := range info.Settings {
		stamps[setting.Key] = setting.Value
	}
	return Build{
		Version:  cmp.Or(release, info.Main.Version, "(devel)"),
		Commit:   cmp.Or(commit, stamps["vcs.revision"]),
		Modified: stamps["vcs.modified"] == "true",
		Go:       runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}

func (b Build) String() string {
	commit := cmp.Or(b.Commit, "unknown")
	if b.Modified {
		commit += " with changes"
	}
	return fmt.Sprintf("%s (commit %s, %s, %s)", b.Version, commit, b.Go, b.Platform)
}
