package source

// Bound is a place in one table's sequence.
type Bound struct {
	End Position
	// A Memo from Heads is stored if the table starts at End. A Memo from Bounds replaces
	// the cursor's at once, so it must describe the cursor's position. Each new value costs
	// a Kafka commit, so an idle table's Memo must stop changing.
	Memo Memo
	// Doubt from Bounds, unless empty, says why the topic may differ from the table.
	// The two are then compared, and the rows published again only if they differ.
	// It is stored together with Memo, which should keep it from being raised twice.
	Doubt string
	// Fault concerns this table alone, and leaves the other fields unused. It
	// matches ErrBusy, ErrUnreadable or ErrGap.
	Fault error
}

// Memo is what a source keeps with one table's position, such as a row that must
// still be there. Only the source that made it can read it. It should be short,
// and must hold no row's values.
//
// It is empty if the position was chosen rather than reached: by --from earliest,
// `offsets set` or a new load. Nothing before that position is then missed, and no
// row need be at it. If a change cannot be published, the table stops at the number
// before it with the memo of the page before, so a memo may be older than its position.
type Memo string
