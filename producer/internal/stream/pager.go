package stream

import (
	"context"
	"slices"
	"time"

	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/source"
)

// smallestPage is what every changed table may read ahead, however quiet it is.
const smallestPage = 16 << 10

// readAhead is the memory for a window's pages, on their way or in hand, and how many reads
// a table may have on their way if it is the only active one.
type readAhead struct {
	reads int
	source.Limit
}

// readAheadFor spends more on a distant source, as each page costs round trips.
func readAheadFor(batch source.Limit, roundTrip time.Duration) readAhead {
	const distant = 10 * time.Millisecond
	if roundTrip > distant {
		return readAhead{reads: 8, Limit: source.Limit{Rows: batch.Rows, Bytes: 3 * batch.Bytes}}
	}
	return readAhead{reads: 4, Limit: source.Limit{Rows: batch.Rows, Bytes: batch.Bytes + batch.Bytes/2}}
}

// pager reads a window's pages ahead of its merge.
//
// It shares the read-ahead among the tables by their activity, so that all pages last
// about equally long. A small page can therefore wait for others to share a request with,
// and still arrive before it is needed.
type pager struct {
	window  source.Window
	ahead   readAhead
	cursors []*cursor
	// start reads pages in the background.
	start func([]*pageRead)
	// together says that the source gains from reading several pages at once.
	together bool

	// activity is the sum for the cursors that need more pages.
	activity int
	// charged is the sum of the charges of all pages, on their way or in hand.
	charged int
	// queued have not been started.
	queued      []*pageRead
	queuedBytes int
}

type pageRead struct {
	source.PageQuery
	feed *feed.Feed
	// charge is the memory that the page has, or may get, beyond smallestPage.
	charge int
	// done is nil until the read has started.
	done chan struct{}
	source.PageResult
	survivors survivors
}

// newPager starts to read the first page of each cursor.
func newPager(ctx context.Context, jobs *job.Group, src source.Source, window source.Window, cursors []*cursor, ahead readAhead) *pager {
	p := &pager{window: window, ahead: ahead, cursors: slices.Clone(cursors)}
	_, p.together = window.Reader.(source.PagesReader)
	p.start = func(reads []*pageRead) {
		done := make(chan struct{})
		for _, r := range reads {
			r.done = done
		}
		jobs.Go(func() {
			defer close(done)
			readPages(ctx, window.Reader, reads)
			for _, r := range reads {
				if r.Err == nil && r.feed.Capture.Vouched {
					r.survivors, r.Err = findSurvivors(ctx, src, r.feed, window.Mark, r.Page.Changes)
				}
			}
		})
	}
	// Outside a backlog, pages are mostly far from full, and one request is enough for all.
	queue := p.queue
	if window.More {
		queue = p.queueAndStart
	}
	for _, c := range cursors {
		c.activity = max(c.activity, smallestPage)
		p.activity += c.activity
	}
	for _, c := range cursors {
		c.reads = []*pageRead{queue(c, c.Cursor)}
	}
	p.flush()
	return p
}

func readPages(ctx context.Context, reader source.ChangeReader, reads []*pageRead) {
	together, ok := reader.(source.PagesReader)
	if !ok {
		r := reads[0]
		r.Page, r.Err = reader.ReadChanges(ctx, r.From, r.Limit)
		return
	}
	queries := make([]source.PageQuery, len(reads))
	for i, r := range reads {
		queries[i] = r.PageQuery
	}
	for i, result := range together.ReadPages(ctx, queries) {
		reads[i].PageResult = result
	}
}

// share returns how many reads a table may have on their way, and the bytes of each.
func (p *pager) share(c *cursor) (reads, bytes int) {
	part := float64(c.activity) / float64(p.activity)
	reads = max(1, int(part*float64(p.ahead.reads)+0.5))
	// Pages in hand may date from when other tables were the active ones.
	room := smallestPage + p.ahead.Bytes - p.charged
	bytes = min(int(part*float64(p.ahead.Bytes))/(reads+1), room)
	return reads, min(max(bytes, smallestPage), p.ahead.Bytes)
}

func (p *pager) queue(c *cursor, from source.Cursor) *pageRead {
	_, bytes := p.share(c)
	r := &pageRead{feed: c.table.Feed()}
	r.From, r.Limit = from, r.feed.Limit(source.Limit{Rows: p.ahead.Rows, Bytes: bytes})
	p.charge(r, bytes)
	p.queued, p.queuedBytes = append(p.queued, r), p.queuedBytes+bytes
	if !p.together {
		p.flush()
	}
	return r
}

// queueAndStart also starts a request, once that is worth its round trip.
func (p *pager) queueAndStart(c *cursor, from source.Cursor) *pageRead {
	r := p.queue(c, from)
	largestPage := p.ahead.Bytes / (p.ahead.reads + 1)
	if r.Limit.Bytes >= largestPage/2 || p.queuedBytes >= largestPage {
		p.flush()
	}
	return r
}

func (p *pager) flush() {
	if len(p.queued) > 0 {
		p.start(p.queued)
		p.queued, p.queuedBytes = nil, 0
	}
}

func (p *pager) charge(r *pageRead, bytes int) {
	p.charged -= r.charge
	r.charge = max(0, bytes-smallestPage)
	p.charged += r.charge
}

// firstPagesHaveAll waits for each table's first page, and reports whether no table needs a second.
func (p *pager) firstPagesHaveAll() bool {
	all := true
	for _, c := range p.cursors {
		r := c.reads[0]
		<-r.done
		all = all && (r.Err != nil || !r.Page.Through.Before(p.window.End))
	}
	return all
}

// hasArrived reports whether a table's next page, which is needed now, has been read without a failure.
func (p *pager) hasArrived(c *cursor) bool {
	r := c.reads[0]
	if r.done == nil {
		p.flush()
	}
	select {
	case <-r.done:
		return r.Err == nil
	default:
		return false
	}
}

// take waits for a table's next page, and asks for those that follow it.
func (p *pager) take(c *cursor) (*pageRead, error) {
	r := c.reads[0]
	if r.done == nil {
		p.flush()
	}
	<-r.done
	if r.Err != nil {
		return nil, r.Err
	}
	c.reads, c.After = slices.Delete(c.reads, 0, 1), r.Page.Through
	p.charge(r, r.Page.Bytes)
	p.refill(c, r)
	if len(c.reads) == 0 {
		p.activity -= c.activity
	}
	return r, nil
}

// release frees a page whose changes have all been used.
func (p *pager) release(r *pageRead) {
	p.charge(r, 0)
	if r.Page.Release != nil {
		r.Page.Release()
	}
}

// noteChange counts a change that leaves the merge, and lets older ones count less and less.
// Counting whole pages would make a table look busy just because its page was large.
func (p *pager) noteChange(c *cursor) {
	const remembered = 4
	bytes := c.inHand.Page.Bytes / len(c.inHand.Page.Changes)
	c.activity += bytes
	if len(c.reads) > 0 {
		p.activity += bytes
	}
	if p.activity <= remembered*(p.ahead.Bytes+len(p.cursors)*smallestPage) {
		return
	}
	p.activity = 0
	for _, c := range p.cursors {
		c.activity -= c.activity / 2
		if len(c.reads) > 0 {
			p.activity += c.activity
		}
	}
}

// refill asks for the pages that follow one which has just been taken.
func (p *pager) refill(c *cursor, taken *pageRead) {
	from := source.Cursor{Capture: c.Capture, After: c.After, Until: taken.From.Until}
	if c.After.Before(from.Until) {
		c.reads = slices.Insert(c.reads, 0, p.queueAndStart(c, from)) // the page ended short of its stride
	}
	depth, _ := p.share(c)
	for len(c.reads) < depth {
		if len(c.reads) > 0 {
			from.After = c.reads[len(c.reads)-1].From.Until
		}
		if from.After.IsZero() || !from.After.Before(p.window.End) {
			return
		}
		from.Until = source.Position{}
		if depth > 1 && taken.Page.Stride != nil {
			from.Until = taken.Page.Stride(from.After)
		}
		c.reads = append(c.reads, p.queueAndStart(c, from))
	}
}
