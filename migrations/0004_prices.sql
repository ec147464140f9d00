-- What machines cost.

CREATE TABLE prices (
    kind          text NOT NULL,
    instance_type text NOT NULL,
    on_demand     double precision NOT NULL,
    spot          double precision,
    PRIMARY KEY (kind, instance_type)
);
