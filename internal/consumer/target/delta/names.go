package delta

import (
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/ctcast/ctcast/internal/consumer/target"
)

// maxFolderBytes is the longest name that the usual file systems take.
const maxFolderBytes = 255

func (l *lake) TakesSchema(schema string) bool { return l.takesFolder(folderName(schema)) }

func (l *lake) TakesTable(name target.Name) bool { return l.takesFolder(folderName(name.Table)) }

func (l *lake) takesFolder(name string) bool {
	// On Windows, IsLocal refuses the names of devices, such as NUL.
	fitsDisk := len(name) <= maxFolderBytes && filepath.IsLocal(name)
	return name != "_delta_log" && (fitsDisk || !l.onDisk)
}

// Identity ignores what the file systems of Windows and macOS do, to which a lake may be copied.
func (*lake) Identity(name target.Name) string {
	return strings.ToLower(norm.NFC.String(folderOf(name)))
}

func folderOf(name target.Name) string {
	return path.Join(folderName(name.Schema), folderName(name.Table))
}

// folderName replaces what would leave the folder, or mean something to a file
// system or to a reader that takes the table's location as a URL.
func folderName(name string) string {
	kept := strings.TrimRight(name, ". ")
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\:*?"<>|%#[]{}^~`+"`", r) {
			return '_'
		}
		return r
	}, kept) + strings.Repeat("_", len(name)-len(kept))
}
