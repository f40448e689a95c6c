package migrate

import (
	"cmp"
	"context"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file lets the tests run single steps of the commands.

type UnreadGroup = live.Unread

func NewPlanOfUnread(declared *Declared, isNamed bool, unread ...UnreadGroup) (*Plan, error) {
	return newPlan(context.Background(), live.Found{Unread: unread, Named: isNamed}, cmp.Or(declared, &Declared{}), Policy{})
}

func CheckPolicy(p Policy) error {
	_, err := check.NewPolicy(p)
	return err
}

func (q Question) Check() error {
	_, err := q.probe()
	return err
}

func (d *Declared) Has(id nsg.ID) bool { return d.claims().Has(id) }

func (d *Declared) Groups() []nsg.ID { return d.claims().Groups() }

func (p *Plan) Save(path string) error { return p.save(path) }

func (p *Plan) CheckLocks(ctx context.Context, store Store) { p.checkLocks(ctx, store) }

func (p *Plan) ExplainUsage(ctx context.Context, logs FlowLogs, q Question) (map[nsg.ID]*nsg.Usage, error) {
	err := p.checkUsage(ctx, logs, new(q.asRule()))
	logged := map[nsg.ID]*nsg.Usage{}
	for _, g := range p.Groups {
		logged[g.ID] = g.probeUsage
	}
	return logged, err
}

type SavedPlan struct{ file stored.SavedPlan }

func ReadSavedPlan(path string) (*SavedPlan, error) {
	file, err := stored.ReadPlan(path)
	return &SavedPlan{file}, err
}

func (s *SavedPlan) ResumeUnder(ctx context.Context, store Store, declared *Declared, later Policy) *Plan {
	return resumePlan(ctx, store, s.file, cmp.Or(declared, &Declared{}), later)
}

func (s *SavedPlan) Resume(ctx context.Context, store Store, declared *Declared, keep []Glob) *Plan {
	return s.ResumeUnder(ctx, store, declared, Policy{Keep: keep})
}
