package drift_test

import (
	"regexp"
	"slices"
	"strings"
)

// mostRemedies is for each table in an event, as one hold may hide another.
const mostRemedies = 3

var (
	alternatives   = regexp.MustCompile(`[;,] or (?:else )?|\. Or |\(or |; to go on `)
	printedCommand = regexp.MustCompile("`ctcast ([^`]+)`")
	printedGrant   = regexp.MustCompile(`(GRANT (?:UNMASK|VIEW DEFINITION|SELECT ON \S+)) TO (?:its|the login's) user`)
	// Commands that only look, or that are said to go on without the lost changes, mend nothing.
	mendsNothing = regexp.MustCompile(`^(offsets show|status|check|audit|offsets set)`)
	saysUndo     = regexp.MustCompile(`(?i)undo th|restore it from a backup|exempt |create that index|remove any DENY`)
	saysNewTopic = regexp.MustCompile("(?:a new|another) `topic`")
	saysDelete   = regexp.MustCompile(`delete (?:the|its) topic|delete it and run`)
)

// remedy is one of the ways out that a reason offers, as steps.
type remedy struct {
	text  string
	steps []func()
}

// mend follows a remedy for each hold that is new, and reports whether there was one.
func (e *event) mend(holds []hold) (acted bool) {
	for _, h := range holds {
		offered := e.remedies(h)
		// A hold without a remedy must end by itself.
		if len(offered) == 0 || slices.Contains(e.followed, h.String()) {
			continue
		}
		if len(e.followed) >= mostRemedies*len(e.tables()) {
			e.failf("one remedy after another has not helped:\n%s", strings.Join(append(e.followed, h.String()), "\n"))
		}
		e.followed = append(e.followed, h.String())
		chosen := offered[e.preference%len(offered)]
		e.logf("held: %s\nfollows: %s", h, chosen.text)
		for _, step := range chosen.steps {
			step()
		}
		if !e.pipeline.Running() {
			e.start()
		}
		// An event can be undone only before anything else is tried, and then for all tables.
		e.undo, acted = nil, true
		if saysUndo.MatchString(chosen.text) {
			for _, other := range holds {
				e.followed = append(e.followed, other.String())
			}
		}
	}
	return acted
}

func (h hold) String() string {
	if h.table == nil {
		return h.reason
	}
	return h.table.String() + ": " + h.reason
}

// remedies reads a reason as an operator would. It takes commands and grants as
// they are printed, and knows a few phrases for the rest.
func (e *event) remedies(h hold) (offered []remedy) {
	for _, text := range alternatives.Split(strings.ReplaceAll(h.reason, " (or delete its topic)", ""), -1) {
		if steps := e.stepsIn(text, h.table); len(steps) > 0 {
			offered = append(offered, remedy{text, steps})
		}
	}
	return offered
}

func (e *event) stepsIn(text string, t *table) (steps []func()) {
	if grant := printedGrant.FindStringSubmatch(text); grant != nil {
		steps = append(steps, func() { e.execf("%s TO %s", grant[1], login) })
	}
	switch {
	case saysUndo.MatchString(text) && e.undo == nil:
		return nil
	case saysUndo.MatchString(text):
		steps = append(steps, e.undo)
	case strings.Contains(text, "--adopt-topics"):
		steps = append(steps, e.adoptTopics)
	case strings.Contains(text, "Lower the level"):
		steps = append(steps, func() { e.lowerCompatibility(t) })
	case saysNewTopic.MatchString(text):
		steps = append(steps, func() { e.moveToNewTopic(t) })
	case saysDelete.MatchString(text):
		steps = append(steps, func() { e.removeTopic(t.topic) })
	}
	for _, command := range printedCommand.FindAllStringSubmatch(text, -1) {
		if !mendsNothing.MatchString(command[1]) {
			steps = append(steps, func() { e.runPrinted(command[1]) })
		}
	}
	return steps
}

func (e *event) runPrinted(command string) {
	args := strings.Fields(strings.ReplaceAll(command, "'", ""))
	if result := e.Run(args...); result.Code != 0 {
		e.failf("the remedy `ctcast %s` exited with %d: %s%s", command, result.Code, result.Stdout, result.Stderr)
	}
	if strings.HasPrefix(command, "offsets follow table") {
		e.followTable()
	}
}

func (e *event) moveToNewTopic(t *table) {
	t.settings.Topic = e.newName(e.Name + ".moved")
	t.topic = t.settings.Topic
	e.restart()
	e.refresh()
}

func (e *event) adoptTopics() {
	e.removeTopic(e.OffsetsTopic())
	e.start("--adopt-topics")
}
