package producer

import (
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestMessagesNameNoDatabase(t *testing.T) {
	vendors := regexp.MustCompile(`SQL Server|Db2|OpenEdge|Qlik|db_owner|sp_cdc|VIEW DATABASE STATE|RETENTION_LIMIT`)
	for _, pattern := range []string{"*.go", "internal/*/*.go", "../source/*.go", "../internal/consumer/audit/*.go"} {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("%s matches no file", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var s scanner.Scanner
			s.Init(token.NewFileSet().AddFile(path, -1, len(text)), text, nil, 0)
			for _, kind, literal := s.Scan(); kind != token.EOF && !strings.HasSuffix(path, "_test.go"); _, kind, literal = s.Scan() {
				if kind == token.STRING && vendors.MatchString(literal) {
					t.Errorf("%s has %s, which belongs in that source's package", path, literal)
				}
			}
		}
	}
}
