#include "formats/time/zone_names.h"

#include <unordered_map>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr ZoneName kZoneNames[] = {
    {"UTC", 0, "Coordinated Universal Time"},
    {"GMT", 0, "Greenwich Mean Time"},
    {"UT", 0, "Universal Time"},
    {"EST", -300, "Eastern Standard Time"},
    {"EDT", -240, "Eastern Daylight Time"},
    {"CST", -360, "Central Standard Time"},
    {"CDT", -300, "Central Daylight Time"},
    {"MST", -420, "Mountain Standard Time"},
    {"MDT", -360, "Mountain Daylight Time"},
    {"PST", -480, "Pacific Standard Time"},
    {"PDT", -420, "Pacific Daylight Time"},
    {"AKST", -540, "Alaska Standard Time"},
    {"AKDT", -480, "Alaska Daylight Time"},
    {"HST", -600, "Hawaii Standard Time"},
    {"AST", -240, "Atlantic Standard Time"},
    {"ADT", -180, "Atlantic Daylight Time"},
    {"NST", -210, "Newfoundland Standard Time"},
    {"NDT", -150, "Newfoundland Daylight Time"},
    {"BRT", -180, "Brasilia Standard Time"},
    {"WET", 0, "Western European Standard Time"},
    {"WEST", 60, "Western European Summer Time"},
    {"BST", 60, "British Summer Time"},
    {"CET", 60, "Central European Standard Time"},
    {"CEST", 120, "Central European Summer Time"},
    {"EET", 120, "Eastern European Standard Time"},
    {"EEST", 180, "Eastern European Summer Time"},
    {"MSK", 180, "Moscow Standard Time"},
    {"WAT", 60, "West Africa Standard Time"},
    {"SAST", 120, "South Africa Standard Time"},
    {"EAT", 180, "East Africa Time"},
    {"PKT", 300, "Pakistan Standard Time"},
    {"IST", 330, "India Standard Time"},
    {"WIB", 420, "Western Indonesia Time"},
    {"SGT", 480, "Singapore Standard Time"},
    {"HKT", 480, "Hong Kong Standard Time"},
    {"AWST", 480, "Australian Western Standard Time"},
    {"JST", 540, "Japan Standard Time"},
    {"KST", 540, "Korean Standard Time"},
    {"ACST", 570, "Australian Central Standard Time"},
    {"ACDT", 630, "Australian Central Daylight Time"},
    {"AEST", 600, "Australian Eastern Standard Time"},
    {"AEDT", 660, "Australian Eastern Daylight Time"},
    {"NZST", 720, "New Zealand Standard Time"},
    {"NZDT", 780, "New Zealand Daylight Time"},
    {"Z", 0, "Zulu"},
};

struct NamesOfOffset {
  int minutes;
  std::string_view names;
};

// Ruby has Newfoundland's NST and NDT an hour too far east. These are right.
constexpr NamesOfOffset kNamesByOffset[] = {
    {-720, "aoe,idlw,y,dateline"},
    {-660, "nt,nut,samoa,sst,x"},
    {-600, "ahst,ckt,hast,hst,taht,w,hawaiian"},
    {-540, "akst,gamt,hadt,hdt,v,yst,alaskan"},
    {-510, "mart"},
    {-480, "akdt,pst,u,ydt,pacific"},
    {-420, "mst,pdt,t,mountain,us mountain"},
    {-360, "cst,east,galt,mdt,s,canada central,central,central america,mexico"},
    {-300, "act,cdt,cist,cot,easst,ect,est,pet,r,eastern,sa pacific,us eastern"},
    {-240, "ast,bot,cidst,clt,edt,fkt,gyt,q,vet,atlantic,pacific sa,sa western"},
    {-210, "nst,newfoundland"},
    {-180, "adt,art,brt,clst,fkst,gft,p,pmst,pyst,rott,srt,uyt,warst,wgt,e. south america,greenland,sa eastern"},
    {-150, "ndt"},
    {-120, "at,brst,fnt,o,pmdt,uyst,wgst,mid-atlantic"},
    {-60, "azot,cvt,egt,n,azores,cape verde"},
    {0, "azost,egst,gmt,ut,utc,wet,wt,z,greenwich"},
    {60, "a,bst,cet,fwt,met,mewt,mez,swt,wat,west,central europe,central european,romance,w. central africa,w. europe"},
    {120, "b,cat,cest,eet,egypt,fle,fst,gtb,mest,mesz,sast,wast,e. europe,jerusalem,south africa"},
    {180, "arab,bt,c,eat,eest,fet,idt,msk,syot,trt,arabic,e. africa,russian"},
    {210, "iran,irst"},
    {240, "azt,d,get,kuyt,msd,mut,ret,samt,sct,arabian,caucasus"},
    {270, "aft,irdt,afghanistan"},
    {300, "aqtt,azst,e,mawt,mvt,orat,pkt,tft,tjt,tmt,uzt,yekt,ekaterinburg,west asia"},
    {330, "india,ist"},
    {345, "nepal,npt"},
    {360, "almt,btt,f,iot,kgt,omst,qyzt,vost,yekst,central asia,n. central asia,sri lanka"},
    {390, "cct,mmt,myanmar"},
    {420, "cxt,davt,g,hovt,ict,krat,novst,novt,omsst,wib,north asia,se asia"},
    {480,
     "awst,bnt,cast,china,chot,h,hkt,hovst,irkt,krast,myt,pht,sgt,ulat,wadt,wita,malay peninsula,north asia "
     "east,taipei,w. australia"},
    {525, "acwst"},
    {540, "awdt,chost,i,irkst,jst,korea,kst,pwt,tlt,tokyo,ulast,wit,yakt,yakutsk"},
    {570, "acst,aus central,cen. australia"},
    {600, "aest,chst,chut,ddut,gst,k,pgt,vlat,yakst,yapt,aus eastern,e. australia,tasmania,vladivostok,west pacific"},
    {630, "acdt,lhst"},
    {660, "aedt,eadt,kost,l,lhdt,magt,nct,nft,pont,sakt,sbt,sret,vlast,vut,central pacific"},
    {720, "anast,anat,fiji,fjt,gilt,idle,m,magst,mht,nfdt,nrt,nzst,nzt,petst,pett,tvt,wakt,wft,new zealand"},
    {765, "chast"},
    {780, "fjst,nzdt,phot,tkt,tonga,tot"},
    {825, "chadt"},
    {840, "lint,tost"},
};

}  // namespace

std::span<const ZoneName> common_zone_names() { return kZoneNames; }

std::optional<int32_t> offset_of_zone_name(std::string_view name) {
  static const auto offsets = [] {
    std::unordered_map<std::string_view, int32_t> all;
    for (const NamesOfOffset& row : kNamesByOffset) {
      for (const std::string_view each : split(row.names, ',')) all[each] = row.minutes * 60;
    }
    return all;
  }();
  const auto found = offsets.find(name);
  return found == offsets.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace lagline
