// Package integration_test checks the manual's table of promises against the
// end-to-end tests, which are in the directories below this one.
package integration_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const promisesPage = "../docs/internals/promises.md"

// testReference matches a test's name, with its package if it has one.
var testReference = regexp.MustCompile(`\b(?:\w+\.)?(?:Test|Benchmark)[A-Z]\w*`)

func TestEveryTestInTheTableOfPromisesExists(t *testing.T) {
	page, err := os.ReadFile(promisesPage)
	if err != nil {
		t.Fatal(err)
	}
	if !testReference.Match(page) {
		t.Fatalf("%s names no test", promisesPage)
	}
	for _, name := range unknownTests(t, string(page)) {
		t.Errorf("%s names %s, which does not exist; write DIRECTORY.TestName for a test in integration/DIRECTORY", promisesPage, name)
	}
}

func TestAWrongReferenceToATestIsFound(t *testing.T) {
	const right = "crash.TestMain"
	wrong := []string{"crash.TestThatWasRenamed", "nowhere.TestMain", "TestMain"}
	if got := unknownTests(t, right+" "+strings.Join(wrong, " ")); !slices.Equal(got, wrong) {
		t.Errorf("got %q, want %q", got, wrong)
	}
}

// unknownTests returns the references in a text that lead to no test.
func unknownTests(t *testing.T, text string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("*", "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	declared := map[string]bool{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil {
				declared[filepath.Dir(path)+"."+function.Name.Name] = true
			}
		}
	}
	return slices.DeleteFunc(testReference.FindAllString(text, -1), func(name string) bool { return declared[name] })
}
