package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// Revision differs between two readings of a file if, and only if, some of its settings do.
type Revision [sha256.Size]byte

// revisionOf digests the entries of some mappings whose keys count. Comments and the order of those keys do not.
func revisionOf(counts func(key string) bool, mappings ...*yaml.Node) Revision {
	digest := sha256.New()
	for _, mapping := range mappings {
		entries := slices.Collect(slices.Chunk(mapping.Content, 2))
		slices.SortFunc(entries, func(a, b []*yaml.Node) int { return strings.Compare(fold(a[0].Value), fold(b[0].Value)) })
		for _, entry := range entries {
			if key := fold(entry[0].Value); counts(key) {
				digestNode(digest, &yaml.Node{Value: key, Content: entry[1:]})
			}
		}
		digestNode(digest, &yaml.Node{})
	}
	return Revision(digest.Sum(nil))
}

// digestNode takes only a node that has been read as a setting, and so does not contain itself.
func digestNode(digest hash.Hash, node *yaml.Node) {
	node = resolve(node)
	_, _ = fmt.Fprintf(digest, "%q%d", node.Value, len(node.Content)) // a hash never fails
	for _, child := range node.Content {
		digestNode(digest, child)
	}
}

// isProcessKey reports whether a folded key is that of a setting which all pipelines of a process have in common.
func (s *Settings) isProcessKey(key string) bool {
	return slices.ContainsFunc(s.table, func(row setting) bool {
		return (row.group == Common || row.group == Run) && !row.perPipeline() && fold(row.key) == key
	})
}

// Reloadable reports whether the pipelines are all those that a file lists, and that can be read again.
func (s *Settings) Reloadable() bool {
	info, err := os.Stat(s.file)
	return len(s.listed) > 0 && !s.picked && err == nil && info.Mode().IsRegular()
}

// ReadFile returns what the file now holds, and whether that differs from what s was read from.
func (s *Settings) ReadFile() (data []byte, changed bool, _ error) {
	data, err := readFile(s.file)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", s.file, err)
	}
	return data, !bytes.Equal(data, s.data), nil
}

// Reload returns the settings that the same flags and variables give with another content of
// the file. It fails unless a running process can change to them.
func (s *Settings) Reload(data []byte) (*Settings, error) {
	next := New()
	next.flagTexts, next.data = s.flagTexts, append([]byte{}, data...)
	if err := next.repeatFlags(s.flagTexts, map[string]bool{}); err != nil {
		return nil, err
	}
	if err := next.Load(s.flags, s.environ); err != nil {
		return nil, err
	}
	switch {
	case len(next.listed) == 0:
		return nil, fmt.Errorf("%s lists no pipelines", s.file)
	case looksCutOff(s.data, data):
		return nil, fmt.Errorf("%s looks cut off; if it is whole, end it with a line of three dots (...)", s.file)
	case next.Revision != s.Revision:
		return nil, errors.New(s.file + " changes a setting of the whole process, such as brokers, kafka-*, log-*, listen or group; that takes a restart")
	}
	return next, nil
}

// looksCutOff reports whether a file that is valid may be only the beginning of what was to be
// saved. Its missing end could have had further pipelines, or the columns to hide.
func looksCutOff(before, after []byte) bool {
	was, _ := DecodeText(before, unicode.UTF8) // both have been decoded before
	now, _ := DecodeText(after, unicode.UTF8)
	wasLines, nowLines := strings.Split(strings.TrimSpace(was), "\n"), strings.Split(strings.TrimSpace(now), "\n")
	wasLast, nowLast := wasLines[len(wasLines)-1], nowLines[len(nowLines)-1]
	const endOfDocument = "..."
	if nowLast == endOfDocument {
		return false
	}
	lostLineEnd := strings.HasSuffix(was, "\n") && !strings.HasSuffix(now, "\n")
	// Lines may have been added further up, so a file that is no shorter is also suspect if it ends with a former line.
	endsEarly := len(nowLines) < len(wasLines) || slices.ContainsFunc(wasLines, func(line string) bool { return strings.TrimRight(line, "\r") == nowLast })
	lostLastLine := endsEarly && strings.Count(now, wasLast) < strings.Count(was, wasLast)
	lostLastWord := nowLast != wasLast && strings.HasPrefix(was, now)
	return wasLast == endOfDocument || lostLineEnd || lostLastLine || lostLastWord
}
