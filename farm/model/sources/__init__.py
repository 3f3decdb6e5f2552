"""The places where a model is published: folders, hosts, hubs and archives."""
