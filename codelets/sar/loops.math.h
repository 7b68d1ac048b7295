// On all but an FPGA, a polynomial's loops follow its own size.
#define ST_TERMS ST_GLOBAL
#define ST_ROWS(p) (p).rows
#define ST_COLUMNS(p) (p).columns
#define ST_EACH_TERM ST_KEEP_LOOP
