// Command portable checks that the module's code compiles for other platforms,
// given as os/arch. It checks types only, and of dependencies only the
// declarations, which takes seconds where a cold build takes minutes.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// listed is a package as `go list` describes it.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool
}

func main() {
	for _, platform := range os.Args[1:] {
		if err := check(context.Background(), platform, "./..."); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", platform, err)
			os.Exit(1)
		}
		fmt.Println(platform, "ok")
	}
}

func check(ctx context.Context, platform, pattern string) error {
	system, arch, _ := strings.Cut(platform, "/")
	list := exec.CommandContext(ctx, "go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly", pattern)
	list.Env, list.Stderr = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"), os.Stderr
	output, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	c := checker{files: token.NewFileSet(), sizes: types.SizesFor("gc", arch), done: map[string]*types.Package{"unsafe": types.Unsafe}}
	// A package comes after all that it imports.
	for packages := json.NewDecoder(bytes.NewReader(output)); packages.More(); {
		var p listed
		if err := packages.Decode(&p); err != nil {
			return err
		}
		if err := c.add(p); err != nil {
			return err
		}
	}
	return nil
}

type checker struct {
	files *token.FileSet
	sizes types.Sizes
	done  map[string]*types.Package
	// renamed is the ImportMap of the package in hand.
	renamed map[string]string
}

func (c *checker) add(p listed) error {
	if c.done[p.ImportPath] != nil {
		return nil
	}
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(c.files, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	var faults []error
	config := types.Config{Importer: c, Sizes: c.sizes, IgnoreFuncBodies: p.DepOnly, Error: func(err error) { faults = append(faults, err) }}
	c.renamed = p.ImportMap
	c.done[p.ImportPath], _ = config.Check(p.ImportPath, c.files, files, nil) // its error is the first of the faults
	return errors.Join(faults...)
}

func (c *checker) Import(path string) (*types.Package, error) {
	if vendored, ok := c.renamed[path]; ok {
		path = vendored
	}
	if p := c.done[path]; p != nil {
		return p, nil
	}
	return nil, errors.New("go list did not name it")
}
