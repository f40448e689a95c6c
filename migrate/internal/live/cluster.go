package live

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// clusterNSGName returns NAME-UID. Constellation's own files use that as the cluster's name too, so --cluster
// may already end in the UID.
func (s Selection) clusterNSGName(uid string) string {
	if strings.HasSuffix(strings.ToLower(s.Cluster), "-"+strings.ToLower(uid)) {
		return s.Cluster
	}
	return s.Cluster + "-" + uid
}

// mayBeCluster is like isCluster, but checks only the name, since the ids from Terraform sources carry no tags.
func (s Selection) mayBeCluster(id nsg.ID) bool {
	name := strings.ToLower(id.Name)
	return (s.Cluster == "" || strings.HasPrefix(name+"-", strings.ToLower(s.Cluster)+"-")) &&
		(s.ClusterID == "" || strings.HasSuffix(name, "-"+strings.ToLower(s.ClusterID)))
}

// isCluster reports whether g is the NSG that --cluster and --cluster-id mean.
func (s Selection) isCluster(g nsg.Group) bool {
	uid, isTagged := g.Tag(constellation.Tag)
	if s.Cluster == "" {
		return isTagged && strings.EqualFold(uid, s.ClusterID)
	}
	return (isTagged || s.ClusterID != "") && strings.EqualFold(g.ID.Name, s.clusterNSGName(cmp.Or(s.ClusterID, uid)))
}

// pickCluster finds the cluster's NSG among the candidates. The last argument names their origin, for errors.
func (f *Finder) pickCluster(candidates []nsg.Group, where string) error {
	describe := func(groups []nsg.Group) string {
		labels := lists.Map(groups, func(g nsg.Group) string { return g.ID.Name + " in " + g.ID.ResourceGroup })
		return phrase.List(labels)
	}
	cluster := "the cluster " + f.Cluster
	if f.Cluster == "" {
		cluster = "the cluster id " + f.ClusterID
	} else if f.ClusterID != "" {
		cluster = "the cluster " + f.clusterNSGName(f.ClusterID)
	}
	fitting := lists.Filter(candidates, f.isCluster)
	if len(fitting) == 1 {
		f.found.Groups = fitting
		f.found.Description = "Constellation cluster " + fitting[0].ID.Name
		return nil
	}
	if len(fitting) > 1 {
		return &nsg.Error{
			Message: fmt.Sprintf("%d NSGs fit %s: %s", len(fitting), cluster, describe(fitting)),
			Hint:    "pick one with --cluster NAME --cluster-id UID -g RESOURCE_GROUP",
		}
	}
	hint := "check the name, the id and the subscription"
	if f.Cluster == "" || f.ClusterID == "" {
		hint += "; an NSG without the tag " + constellation.Tag + " needs both --cluster and --cluster-id"
	}
	clusters := lists.Filter(candidates, func(g nsg.Group) bool {
		_, isTagged := g.Tag(constellation.Tag)
		return isTagged
	})
	if len(clusters) > 0 {
		hint += "; the clusters there are " + describe(clusters)
	}
	return &nsg.Error{Message: "no NSG in " + where + " fits " + cluster, Hint: hint}
}
