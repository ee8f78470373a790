package audit

import (
	"fmt"

	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
)

// prepareMasks has the source's rows masked as the pipeline masks them. It leaves out of
// the comparison the hashes for which no secret is given.
func (t *tableAudit) prepareMasks() error {
	masks, columns, secrets := t.record.Masks(), t.origin.capture.Columns, t.auditor.Secrets
	var ignored []string
	for _, name := range t.record.MaskedColumns() {
		mask := masks[name]
		if _, found := secrets.Of(mask); found {
			continue
		}
		flag := pseudonym.SecretFlag(mask.Method)
		if secrets.Given(mask.Method) {
			return incompletef("%s is not the one with which column %q was hashed; give the pipeline's, or none", flag, name)
		}
		t.origin.ignored, t.origin.lacking = append(t.origin.ignored, columnIndex(columns, name)), flag
		ignored = append(ignored, name)
		delete(masks, name)
	}
	if ignored != nil {
		t.result.Notes = append(t.result.Notes, fmt.Sprintf("columns %q are hashed, and were not compared for lack of %s", ignored, t.origin.lacking))
	}
	t.origin.masker = pseudonym.New(secrets, columns, masks)
	return nil
}

// skipExplains reports whether the operations that the topic lacks can cause a difference.
func (t *tableAudit) skipExplains(kind Kind) bool {
	creates, deletes := t.record.Lacks(offsets.SkipCreate), t.record.Lacks(offsets.SkipDelete)
	switch kind {
	case Missing:
		return creates
	case Extra:
		return deletes
	case Different:
		return t.record.Lacks(offsets.SkipUpdate) || creates && deletes
	default:
		return false
	}
}
