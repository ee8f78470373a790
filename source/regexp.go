package source

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// expressionOf returns what a pattern has between its slashes, or "" if it is no regular expression.
func expressionOf(pattern string) string {
	if len(pattern) < len("/x/") || pattern[0] != '/' || pattern[len(pattern)-1] != '/' {
		return ""
	}
	return pattern[1 : len(pattern)-1]
}

// IsRegexp reports whether a pattern is a regular expression, which stands between slashes.
func IsRegexp(pattern string) bool { return expressionOf(pattern) != "" }

// compileWhole returns an expression that matches whole names, in any letter case.
func compileWhole(expression string) (*regexp.Regexp, error) {
	// It is parsed alone, since a)|(b would be valid within the group.
	parsed, err := syntax.Parse(expression, syntax.Perl|syntax.FoldCase|syntax.DotNL)
	if err != nil {
		return nil, err
	}
	return regexp.Compile(`^(?:` + parsed.String() + `)$`)
}

// CheckPattern says what is wrong with a name, glob or regular expression. Only the last can be wrong.
func CheckPattern(pattern string) error {
	expression := expressionOf(pattern)
	if expression == "" {
		return nil
	}
	_, err := compileWhole(expression)
	fault, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return err
	}
	place := utf8.RuneCountInString(expression[:max(0, strings.Index(expression, fault.Expr))]) + len("/x")
	return fmt.Errorf("%.200q is no valid regular expression: %s at character %d; %s", pattern, fault.Code, place, remedyFor(expression))
}

var (
	lookaround = regexp.MustCompile(`\(\?<?[=!]`)
	// bareStar is a star that a glob's writer would mean as any text.
	bareStar = regexp.MustCompile(`(^|[(|])\*`)
)

func remedyFor(expression string) string {
	if lookaround.MatchString(expression) {
		return "lookahead and lookbehind are not supported, so leave names out with --exclude-tables or `exclude`"
	}
	nearest := regexp.QuoteMeta(expression)
	for _, mended := range []string{bareStar.ReplaceAllString(expression, "$1.*"), expression + ")", expression + "]"} {
		if _, err := compileWhole(mended); err == nil {
			nearest = mended
			break
		}
	}
	return fmt.Sprintf("the nearest valid form is /%.200s/", nearest)
}
