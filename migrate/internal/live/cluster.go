package live

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// clusterNSGName returns NAME-UID. Constellation's own files give that as the cluster's
// name too, so the selection's name may have the id already.
func (s Selection) clusterNSGName(uid string) string {
	if strings.HasSuffix(strings.ToLower(s.Cluster), "-"+strings.ToLower(uid)) {
		return s.Cluster
	}
	return s.Cluster + "-" + uid
}

// fitsCluster reports whether g is the NSG that --cluster and --cluster-id mean.
func (s Selection) fitsCluster(g nsg.Group) bool {
	uid, tagged := g.Tag(constellation.Tag)
	switch {
	case s.Cluster == "":
		return tagged && strings.EqualFold(uid, s.ClusterID)
	case s.ClusterID == "":
		return tagged && strings.EqualFold(g.ID.Name, s.clusterNSGName(uid))
	}
	return strings.EqualFold(g.ID.Name, s.clusterNSGName(s.ClusterID))
}

// pickCluster returns the one candidate that fits. Its errors say where the candidates come from.
func (s Selection) pickCluster(candidates []nsg.Group, where string) (nsg.Group, error) {
	var fitting, clusters []string
	var picked nsg.Group
	for _, g := range candidates {
		label := g.ID.Name + " in " + g.ID.ResourceGroup
		_, tagged := g.Tag(constellation.Tag)
		if s.fitsCluster(g) {
			picked = g
			fitting = append(fitting, label)
		} else if tagged {
			clusters = append(clusters, label)
		}
	}
	switch {
	case len(fitting) == 1:
		return picked, nil
	case len(fitting) > 1:
		return nsg.Group{}, &nsg.Error{
			Message: fmt.Sprintf("%d NSGs fit %s: %s",
				len(fitting), s.describeCluster(), strings.Join(fitting, ", ")),
			Hint: "pick one with --cluster NAME --cluster-id UID -g RESOURCE_GROUP",
		}
	}
	hint := "check the name, the id and the subscription"
	if s.Cluster == "" || s.ClusterID == "" {
		hint += "; an NSG without the tag " + constellation.Tag + " needs both --cluster and --cluster-id"
	}
	if len(clusters) > 0 {
		hint += "; the clusters there are " + strings.Join(clusters[:min(len(clusters), 10)], ", ")
	}
	return nsg.Group{}, &nsg.Error{Message: "no NSG in " + where + " fits " + s.describeCluster(), Hint: hint}
}

func (s Selection) describeCluster() string {
	switch {
	case s.Cluster == "":
		return "the cluster id " + s.ClusterID
	case s.ClusterID == "":
		return "the cluster " + s.Cluster
	}
	return "the cluster " + s.clusterNSGName(s.ClusterID)
}
