// Package docs_test checks that every reference to the manual leads somewhere.
package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const index = "docs/README.md"

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, problem := range readTree(t, os.DirFS("..")).brokenLinks() {
		t.Error(problem)
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	for _, page := range readTree(t, os.DirFS("..")).unlistedPages() {
		t.Errorf("%s does not link to %s", index, page)
	}
}

func TestTheChecksFindFaults(t *testing.T) {
	// The paths are put together so that the check of this very file passes.
	const manual = "docs/"
	tree := readTree(t, fstest.MapFS{
		index: {Data: []byte("[fine](a.md#whats-in---until-end) [fine](a.md#twice-1) [fine](https://example.com/x)\n" +
			"`[code](code.md)`\n\n| a |\n|---|\n| [no page](gone.md) |\n")},
		manual + "a.md": {Data: []byte("# What's in `--until-end`?\n## Twice\n## Twice\n```sh\n# comment\n```\n[no anchor](#comment)\n")},
		manual + "b.md": {Data: []byte("[fine](../main.go)\n")},
		"main.go":       {Data: []byte("// See " + manual + "a.md#twice and " + manual + "c.md.\n")},
	})
	want := []string{
		index + ": there is no file " + manual + "gone.md",
		manual + "a.md: " + manual + "a.md has no heading #comment",
		"main.go: there is no file " + manual + "c.md",
	}
	if got := tree.brokenLinks(); !slices.Equal(got, want) {
		t.Errorf("the broken links are %q, want %q", got, want)
	}
	if got := tree.unlistedPages(); !slices.Equal(got, []string{manual + "b.md"}) {
		t.Errorf("the unlisted pages are %q, want only b.md", got)
	}
}

// link leads from one file to another. Both paths start at the repository's root.
type link struct{ from, to, anchor string }

// tree is what the checks need to know of a repository.
type tree struct {
	// anchors has an entry for each file and folder, with the headings of those in Markdown.
	anchors map[string][]string
	links   []link
}

func (r *tree) brokenLinks() []string {
	var problems []string
	for _, l := range r.links {
		anchors, exists := r.anchors[l.to]
		switch {
		case !exists:
			problems = append(problems, fmt.Sprintf("%s: there is no file %s", l.from, l.to))
		case l.anchor != "" && !slices.Contains(anchors, l.anchor):
			problems = append(problems, fmt.Sprintf("%s: %s has no heading #%s", l.from, l.to, l.anchor))
		}
	}
	return problems
}

func (r *tree) unlistedPages() []string {
	var pages []string
	for name := range r.anchors {
		isPage := strings.HasPrefix(name, "docs/") && path.Ext(name) == ".md" && name != index
		isListed := func(l link) bool { return l.from == index && l.to == name }
		if isPage && !slices.ContainsFunc(r.links, isListed) {
			pages = append(pages, name)
		}
	}
	slices.Sort(pages)
	return pages
}

func readTree(t *testing.T, root fs.FS) *tree {
	t.Helper()
	r := &tree{anchors: make(map[string][]string)}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && !isProjectFolder(name) {
			return fs.SkipDir
		}
		r.anchors[name] = nil
		if !entry.Type().IsRegular() || !mayHaveLinks(name) {
			return nil
		}
		content, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		if path.Ext(name) == ".md" {
			return r.addMarkdown(name, content)
		}
		r.addMentions(name, content)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// isProjectFolder leaves out built releases, and hidden folders such as git's.
func isProjectFolder(name string) bool {
	isHidden := strings.HasPrefix(path.Base(name), ".")
	return slices.Contains([]string{".", ".ci", ".github"}, name) || !isHidden && name != "dist"
}

func mayHaveLinks(name string) bool {
	folder, _, _ := strings.Cut(name, "/")
	return slices.Contains([]string{"deploy", ".ci", ".github", "Dockerfile"}, folder) ||
		slices.Contains([]string{".md", ".go", ".yml", ".yaml", ".py", ".java"}, path.Ext(name))
}

// mention is a page's path in code, a comment or a deployment file.
var mention = regexp.MustCompile(`(?:^|[^\w/-]|\.\./)(docs/[\w/-]+\.md)(?:#([\w-]+))?`)

func (r *tree) addMentions(name string, content []byte) {
	for _, match := range mention.FindAllStringSubmatch(string(content), -1) {
		r.links = append(r.links, link{from: name, to: match[1], anchor: match[2]})
	}
}

func (r *tree) addMarkdown(name string, content []byte) error {
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(content))
	return ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			r.addHeading(name, string(node.Lines().Value(content)))
		case *ast.Link:
			return ast.WalkContinue, r.addLink(name, string(node.Destination))
		case *ast.Image:
			return ast.WalkContinue, r.addLink(name, string(node.Destination))
		}
		return ast.WalkContinue, nil
	})
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

// addHeading makes an anchor as GitHub does: in lower case, without punctuation,
// with hyphens for spaces, and with a number if the page already has it.
func (r *tree) addHeading(name, heading string) {
	base := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := base
	for n := 1; slices.Contains(r.anchors[name], anchor); n++ {
		anchor = fmt.Sprintf("%s-%d", base, n)
	}
	r.anchors[name] = append(r.anchors[name], anchor)
}

// addLink skips links to other sites, since tests use no network.
func (r *tree) addLink(name, destination string) error {
	target, err := url.Parse(destination)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if target.IsAbs() {
		return nil
	}
	to := name
	if target.Path != "" {
		to = path.Join(path.Dir(name), target.Path)
	}
	r.links = append(r.links, link{from: name, to: to, anchor: target.Fragment})
	return nil
}
