package cli

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// cloneOnly matches a pointer to something that a user who has only the binary lacks.
var cloneOnly = regexp.MustCompile(`(^|[^\w/.-])(\./)?(docs|deploy|examples|cmd)/|README|CHANGELOG|\w\.md\b|\bthe (manual|docs)\b|\bgo run\b`)

func TestNoMessagePointsToAFileThatOnlyACloneHas(t *testing.T) {
	files := 0
	for _, root := range []string{"cmd", "internal", "offsets", "producer", "replay", "schema", "source", "integration/sandbox", "deploy/prometheus", "deploy/grafana"} {
		err := filepath.WalkDir(filepath.Join("../..", root), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.Contains(path, "_test.") || strings.Contains(path, "testdata") {
				return err
			}
			content, err := os.ReadFile(path)
			files++
			for _, text := range shownTexts(path, content) {
				if cloneOnly.MatchString(text) {
					t.Errorf("%s has %s; give the remedy itself, or name a help topic", path, text)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if files < 100 {
		t.Errorf("only %d files were searched", files)
	}
}

// shownTexts returns the strings of a Go file, or the lines of a file that ctcast serves or ships.
func shownTexts(path string, content []byte) (texts []string) {
	switch filepath.Ext(path) {
	case ".go":
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(path, -1, len(content)), content, nil, 0)
		for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
			if kind == token.STRING {
				texts = append(texts, text)
			}
		}
	case ".yaml", ".json", ".html", ".tmpl", ".sql":
		texts = strings.Split(string(content), "\n")
	}
	return texts
}
